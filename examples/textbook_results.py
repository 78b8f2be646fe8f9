"""Six textbook results about least squares, each shown by simulation."""

import numpy as np
import pandas as pd

import regress as rg

N, TRUE = 100, {"Intercept": 1.0, "x": 0.5}

rng = np.random.default_rng(0)
x = rng.normal(size=N)
data = pd.DataFrame({"x": x, "y": 1 + 0.5 * x + rng.normal(size=N)})
fit = rg.ols("y ~ x", data).fit()
classical = fit.simulate("nonrobust", reps=1000, params=TRUE, sigma=1, seed=1)
slopes = classical.draws["x"]

print("1. OLS is unbiased")
print(f"   The mean of {len(slopes):,} slopes is {slopes.mean():.4f}; the true slope is 0.5.")

print("2. The estimates follow N(beta, sigma^2 (X'X)^-1)")
theory = classical.theoretical_se["x"]
print(f"   Their standard deviation is {slopes.std():.4f}; theory says {theory:.4f}.")
for width, normal in [(1, 0.683), (2, 0.954), (3, 0.997)]:
    share = ((slopes - 0.5).abs() < width * theory).mean()
    print(f"   Within {width} of those of the truth: {share:.1%}; a normal has {normal:.1%}.")

print("3. s^2 is unbiased")
print(f"   Its mean is {classical.scales.mean():.4f}; sigma^2 is 1.")

print("4. No linear unbiased estimator beats OLS (Gauss-Markov)")
# Wald's estimator joins the means of the upper and lower halves. It is IV with that split as the
# instrument, and the same seed gives it the same errors.
halves = rg.iv("y ~ [x ~ upper]", data.assign(upper=x > np.median(x))).fit()
rival = halves.simulate("nonrobust", reps=1000, params=TRUE, sigma=1, seed=1)
print(f"   Joining the two halves' means is unbiased too (mean {rival.draws['x'].mean():.4f}),")
print(f"   but its standard deviation is {rival.spread['x']:.4f}, against {slopes.std():.4f}.")

print("5. Under heteroskedasticity, sigma^2 (X'X)^-1 fails and the sandwich holds\n")
print(fit.simulate("nonrobust", "HC3", params=TRUE, errors="heteroskedastic", sigma=1, seed=2))


def confounded(rng, n):
    ability = rng.normal(size=n)
    return {"ability": ability, "x": ability + rng.normal(size=n)}


def with_ability(rng, data):
    return data["ability"].to_numpy() + rng.normal(size=len(data))


print("\n6. Without exogeneity, OLS is biased by cov(x, u) / var(x) = 0.5\n")
print(fit.simulate("HC3", params=TRUE, regressors=confounded, errors=with_ability, seed=3))
