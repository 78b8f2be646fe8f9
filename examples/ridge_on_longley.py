"""Longley's six series move together, so least squares can hardly tell them apart."""

import regress as rg

df = rg.datasets.load("longley")
fit = rg.ols("TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR", df).fit()

ridge = fit.ridge()
print(ridge, end="\n\n")

for rule in ("gcv", "loo", "hkb"):
    chosen = fit.ridge(rule)
    print(f"{rule}: alpha = {chosen.alpha:.4g}, {chosen.effective_df:.2f} effective slopes")

# A small penalty turns the coefficient on GNP from negative to positive.
print("", ridge.path([0, 0.01, 0.1, 1, 10], standardised=True).round(), sep="\n", end="\n\n")

# With an exact dependency, the fallback shares the effect out and omits no column.
df["NOT_WORKING"] = df.UNEMP + df.ARMED
print(rg.ols("TOTEMP ~ GNP + UNEMP + ARMED + NOT_WORKING", df).fit(on_collinear="ridge"))
