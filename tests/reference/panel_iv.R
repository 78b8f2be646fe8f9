# Absorbed effects and instruments, for test_fixed_effects.py and test_instruments.py.
source("common.R")
library(fixest)
library(sandwich)

set.seed(6)
n <- 400
d <- data.frame(worker = sample(90, n, TRUE), firm = sample(25, n, TRUE), year = sample(8, n, TRUE))
d$state <- d$firm %% 5
d$town <- d$worker %% 18
d$w <- runif(n, 0.3, 4)
draw <- \() rnorm(90)[d$worker] / 2 + rnorm(25)[d$firm] / 2 + rnorm(n)
for (name in c("x", "z1", "z2", "z3")) d[[name]] <- draw()
u <- draw() * (1 + abs(d$z1) / 2)
d$d1 <- 0.6 * d$z1 + 0.3 * d$z2 + 0.2 * d$x + 0.4 * u + draw()
d$d2 <- 0.5 * d$z3 - 0.3 * d$z2 + 0.3 * u + draw()
d$y <- 1 + 0.5 * d$x + d$d1 - 0.5 * d$d2 + d$year / 4 + u
d <- save_data(round(d, 3), "panel_iv")

covariances <- list(nonrobust = "iid", HC1 = "hetero", worker = ~worker, town = ~town, firm = ~firm)
with_fixest <- function(effects, instruments, weighted) {
  text <- paste(c("y ~ x", if (is.null(instruments)) "+ d1", "|", effects, instruments), collapse = " ")
  fit <- feols(
    as.formula(sub(":", "^", text)), d, weights = d$w^weighted,
    fixef.tol = 1e-11, fixef.rm = "singletons", notes = FALSE
  )
  kept <- if (is.null(instruments)) c("x", "d1") else c("x", "fit_d1")
  list(
    effects = effects, instrumented = !is.null(instruments), weighted = weighted, nobs = nobs(fit),
    params = coef(fit)[kept], bse = lapply(covariances, \(v) se(fit, vcov = v)[kept]),
    pvalues = pvalue(fit, vcov = ~town)[kept], r2 = r2(fit, c("r2", "ar2", "wr2"))
  )
}
absorbed <- list()
for (effects in c("worker", "worker + firm", "worker + firm + year", "worker + state:year")) {
  for (weighted in c(FALSE, TRUE)) {
    for (instruments in list(NULL, "| d1 ~ z1 + z2")) {
      absorbed <- c(absorbed, list(with_fixest(effects, instruments, weighted)))
    }
  }
}

with_ivreg <- function(weights) {
  fit <- ivreg::ivreg(y ~ x + d1 + d2 | x + z1 + z2 + z3, data = d, weights = weights)
  errors <- \(v) sqrt(diag(v))
  robust <- \(model) vcovHC(model, type = "HC1")
  list(
    params = coef(fit), rsquared = summary(fit)$r.squared,
    bse = c(
      list(nonrobust = errors(vcov(fit))),
      sapply(paste0("HC", 0:3), \(type) errors(vcovHC(fit, type = type)), simplify = FALSE)
    ),
    # The first-stage F of d1 and d2, Wu-Hausman and Sargan.
    classical = summary(fit)$diagnostics[, "statistic"],
    robust = summary(fit, vcov. = robust)$diagnostics[1:3, "statistic"]
  )
}

save_reference(
  list(absorbed = absorbed, ivreg = list(plain = with_ivreg(NULL), weighted = with_ivreg(d$w))),
  "panel_iv", c("fixest", "ivreg", "sandwich")
)
