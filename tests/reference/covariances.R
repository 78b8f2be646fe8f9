# CR2, CR3, HAC and Driscoll-Kraay, for test_few_clusters.py and test_dependence.py.
source("common.R")
library(sandwich)

set.seed(5)
n <- 150
d <- data.frame(
  t = 1:n, firm = sample(12, n, TRUE, prob = (2:13)^1.5), year = sample(9, n, TRUE),
  w = round(runif(n, 0.2, 5), 2)
)
series <- \(rho) as.numeric(arima.sim(list(ar = rho), n))
d$plant <- 2 * d$firm + (ave(d$t, d$firm, FUN = seq_along) > 8)
d$v <- round(series(0.5), 3)
d$u <- round(rnorm(n), 3)
shock <- rnorm(n)
d$x <- round(2 + d$v + d$u + shock + rnorm(12)[d$firm], 3)
d$z <- round(exp(series(0.6) / 2), 3)
d$y <- round(1 + 0.3 * d$x - 0.2 * d$z + shock + rnorm(12)[d$firm] + series(0.7) * d$z, 3)
d <- save_data(d, "covariances")

slopes <- c("x", "z")
cr2 <- function(fit) {
  v <- clubSandwich::vcovCR(fit, d$firm, "CR2")
  tests <- clubSandwich::coef_test(fit, v, coefs = slopes)
  joint <- clubSandwich::Wald_test(fit, clubSandwich::constrain_zero(slopes), v, test = "HTZ")
  list(cov = unname(as.matrix(v)[slopes, slopes]), df = tests$df_Satt, p = tests$p_Satt,
       htz = c(joint$Fstat, joint$df_denom, joint$p_val))
}
effects <- c("", "firm", "plant", "year", "firm + year", "plant + year")
dummies <- \(text) gsub("(\\w+)", "factor(\\1)", text)

cases <- list()
for (weighted in c(FALSE, TRUE)) {
  d$w1 <- if (weighted) d$w else 1
  fit <- lm(y ~ x + z, d, weights = w1)
  iv <- ivreg::ivreg(y ~ x + z | z + v + u, data = d, weights = w1)
  robust <- \(f) list(se = unname(f$std.error), df = unname(f$df))
  kernels <- c(bartlett = "Bartlett", parzen = "Parzen", qs = "Quadratic Spectral")
  hac <- \(fit, kernel, ...) unname(kernHAC(fit, kernel = kernel, prewhite = FALSE, tol = 0, ...))
  dk <- \(formula) {
    own <- fixest::feols(formula, d, weights = ~w1, vcov = DK ~ year, fixef.tol = 1e-11)
    list(se = unname(fixest::se(own)), p = unname(fixest::pvalue(own)))
  }
  cases[[if (weighted) "weighted" else "plain"]] <- list(
    cr2 = setNames(lapply(effects, \(text) {
      formula <- as.formula(paste("y ~ x + z", if (nzchar(text)) paste("+", dummies(text))))
      cr2(if (weighted) lm(formula, d, weights = w) else lm(formula, d))
    }), sub("^$", "none", effects)),
    estimatr = robust(estimatr::lm_robust(y ~ x + z, d, weights = w1, clusters = firm)),
    estimatr_iv = robust(estimatr::iv_robust(y ~ z + x | z + v + u, d, weights = w1, clusters = firm)),
    cr3 = unname(vcovJK(fit, d$firm, center = "estimate")),
    newey_west = unname(NeweyWest(fit, lag = 4, prewhite = FALSE, adjust = TRUE)),
    fixed = lapply(kernels, \(kernel) hac(fit, kernel, bw = 6.5)),
    automatic = lapply(kernels, \(kernel) hac(fit, kernel)),
    automatic_iv = hac(iv, "Bartlett")[c(1, 3, 2), c(1, 3, 2)],
    dk = dk(y ~ x + z),
    dk_absorbed = dk(y ~ x + z | firm + year)
  )
}
save_reference(cases, "covariances", c("sandwich", "estimatr", "clubSandwich", "fixest", "ivreg"))
