# Variance inflation and influence, for test_collinearity.py and test_influence.py.
source("common.R")
suppressPackageStartupMessages(library(ivreg))

set.seed(4)
n <- 30
d <- data.frame(g = rep(c("a", "b", "c"), c(8, 10, 12)), w = round(runif(n, 0.2, 5), 2))
d$z1 <- round(rnorm(n), 3)
d$z2 <- round(rnorm(n), 3)
d$x <- round(3 + d$z1 + d$z2 + (d$g == "b") + rnorm(n), 3)
d$v <- round(d$x + rnorm(n), 3)
d$y <- round(1 + d$x - d$v + rt(n, 3), 3)
d <- save_data(d, "influence")

first <- \(table) unname(as.matrix(table)[, 1])
measures <- function(weights) {
  d$weights <- weights
  fit <- lm(y ~ g + x + v, d, weights = weights)
  curved <- car::vif(lm(y ~ g + x + g:x + poly(v, 2), d, weights = weights))
  two_stage <- ivreg(y ~ g + v + x | g + v + z1 + z2, data = d, weights = weights)
  deleted <- influence(two_stage)
  list(
    vif = unname(car::vif(fit)),
    vif_curved = first(curved[c("g", "x", "g:x", "poly(v, 2)"), ]),
    vif_origin = first(car::vif(lm(y ~ 0 + x + v + z1, d, weights = weights))),
    vif_iv = first(car::vif(two_stage)),
    measures = unname(influence.measures(fit)$infmat),
    studentized = unname(rstudent(fit)),
    bonferroni = unname(car::outlierTest(fit, cutoff = Inf, n.max = 1)$bonf.p),
    iv = unname(with(deleted, cbind(hatvalues, rstudent, cookd, dffits, dfbeta)))
  )
}
values <- list(plain = measures(rep(1, n)), weighted = measures(d$w))
save_reference(values, "influence", c("car", "ivreg"))
