# Least squares, covariances, tests and predictions, for test_against_r.py.
source("common.R")
library(sandwich)

set.seed(1)
n <- 240
d <- data.frame(
  firm = sample(30, n, TRUE, prob = 5:34), year = sample(16, n, TRUE), town = sample(20, n, TRUE),
  g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.2, 5), 2)
)
shocks <- \() rnorm(30)[d$firm] + rnorm(16)[d$year] + rnorm(20)[d$town]
d$x <- round(shocks() + rnorm(n), 3)
d$z <- round(exp(shocks() / 3 + rnorm(n) / 2), 3)
d$x[7] <- 9 # leverage high enough to reach the caps in HC4 and HC5
d$y <- round(1 + 0.3 * d$x - 0.2 * d$z + (d$g == "b") + shocks() + rnorm(n) * (1 + d$z / 2), 3)
d$y[c(3, 50)] <- NA
d <- save_data(d, "core")
new <- data.frame(x = c(-2, 0.5, 12), z = c(0.3, 1, 4), g = c("c", "a", "b"))

# Text in the spelling of regress. Terms are written in the order that both packages use.
respell <- function(text) {
  text <- gsub("(Intercept)", "Intercept", text, fixed = TRUE)
  gsub("\\bg([bc])\\b", "g[T.\\1]", gsub("^", "**", text, fixed = TRUE))
}

models <- list(
  linear = c("y ~ x + z", "y ~ x", "x + 2*z = 0.1", "x = 0.25"),
  quadratic = c("y ~ g + x + I(x^2) + log(z)", "y ~ g + x", "x = 0", "I(x^2) = 0"),
  interaction = c("y ~ g + x + g:x", "y ~ g + x", "gb - gc = 1", "gb:x = 0"),
  origin = c("y ~ 0 + x + z", "y ~ 0 + x", "x - z = 0", "z = -0.1")
)

inference <- function(fit, V, df, hypotheses) {
  joint <- function(h) {
    test <- car::linearHypothesis(fit, h, vcov. = V)
    list(statistic = test$F[2], df_num = test$Df[2],
         pvalue = pf(test$F[2], test$Df[2], df, lower.tail = FALSE))
  }
  table <- lmtest::coeftest(fit, V, df = df)
  slopes <- diag(nrow(V))[names(coef(fit)) != "(Intercept)", ]
  list(
    cov = unname(V[, ]), df = df, bse = table[, 2], tvalues = table[, 3], pvalues = table[, 4],
    conf_int_90 = unname(confint(table, level = 0.9)), joint = joint(hypotheses),
    overall = joint(slopes)
  )
}

case <- function(model, weighted) {
  d$weight <- if (weighted) d$w else 1
  fit <- lm(as.formula(model[1]), d, weights = weight)
  small <- lm(as.formula(model[2]), d, weights = weight)
  used <- d[!is.na(d$y), ]
  infer <- \(V, df = fit$df.residual) inference(fit, V, df, model[3:4])

  covariances <- list(nonrobust = infer(vcov(fit)))
  for (type in paste0("HC", 0:5)) covariances[[type]] <- infer(vcovHC(fit, type))
  covariances$firm <- infer(vcovCL(fit, used$firm, type = "HC1"), length(unique(used$firm)) - 1)
  fast <- fixest::feols(as.formula(model[1]), used, weights = ~weight)
  stopifnot(all.equal(unname(coef(fast)), unname(coef(fit))))
  for (ways in c("firm+year", "firm+year+town")) {
    V <- suppressWarnings(vcov(fast, vcov = as.formula(paste("~", ways)), vcov_fix = FALSE))
    dimnames(V) <- dimnames(vcov(fit)) # fixest spells powers in its own way
    # Repairs differ between the packages, so only covariances that need none are compared.
    if (min(eigen(V)$values) > 0) covariances[[ways]] <- infer(V, length(unique(used$year)) - 1)
  }

  about <- summary(fit)
  nested <- anova(small, fit)
  sequential <- anova(fit)
  list(
    formula = respell(model[1]), restricted = respell(model[2]), weighted = weighted,
    hypotheses = respell(paste(model[3:4], collapse = ", ")), names = respell(names(coef(fit))),
    values = list(
      params = coef(fit), nobs = nobs(fit), df_resid = fit$df.residual, ssr = deviance(fit),
      scale = about$sigma^2, rsquared = about$r.squared, rsquared_adj = about$adj.r.squared,
      llf = c(logLik(fit))
    ),
    resid_head = head(resid(fit)),
    nested = c(nested$F[2], nested$`Pr(>F)`[2], nested$Df[2]),
    anova = list(df = sequential$Df, sum_sq = sequential$`Sum Sq`, F = head(sequential$F, -1)),
    confidence = unname(predict(fit, new, interval = "confidence")),
    prediction = unname(predict(fit, new, interval = "prediction", weights = 1)),
    covariances = covariances
  )
}

cases <- list()
for (name in names(models)) {
  cases[[name]] <- case(models[[name]], FALSE)
  cases[[paste0(name, "-weighted")]] <- case(models[[name]], TRUE)
}
save_reference(list(new = as.list(new), cases = cases), "core", c("sandwich", "fixest", "car", "lmtest"))
