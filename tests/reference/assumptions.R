# Tests of the assumptions and feasible GLS, for test_assumptions.py.
source("common.R")
library(lmtest)

set.seed(5)
n <- 150
d <- data.frame(t = 1:n, x = round(rnorm(n, 5, 2), 3), z = round(runif(n, 1, 4), 3))
d$g <- sample(c("a", "b", "c"), n, TRUE)
errors <- as.vector(arima.sim(list(ar = 0.25), n)) * sqrt(d$z)
d$y <- round(1 + 0.5 * d$x + 0.03 * d$x^2 - d$z + (d$g == "b") + errors, 3)
d <- save_data(d, "assumptions")

numbers <- \(test) unname(c(test$statistic, test$p.value, test$parameter))
battery <- function(formula, products, rows) {
  d <- d[seq_len(rows), ]
  d$late <- as.numeric(d$t > 25)
  fit <- lm(formula, d)
  X <- model.matrix(fit)
  chow <- anova(fit, lm(y ~ 0 + X + I(X * late), d))
  list(
    formula = sub("I(x^2)", "I(x**2)", formula, fixed = TRUE), rows = rows,
    reset = numbers(resettest(fit)), reset_2 = numbers(resettest(fit, 2)),
    breusch_pagan = numbers(bptest(fit, update(as.formula(formula), NULL ~ . + 1), data = d)),
    breusch_pagan_z = numbers(bptest(fit, ~ log(z), data = d)),
    white = numbers(bptest(fit, products, data = d)),
    breusch_godfrey = numbers(bgtest(fit)), breusch_godfrey_4 = numbers(bgtest(fit, 4)),
    durbin_watson = numbers(dwtest(fit, iterations = 200)),
    durbin_watson_less = numbers(dwtest(fit, alternative = "less", iterations = 200)),
    durbin_watson_both = numbers(dwtest(fit, alternative = "two.sided", iterations = 200)),
    chow = c(chow$F[2], chow$`Pr(>F)`[2], chow$Df[2], chow$Res.Df[2])
  )
}

cases <- list()
for (rows in c(41, 150)) {
  cases <- c(cases, list(
    battery("y ~ x + z", ~ x * z + I(x^2) + I(z^2), rows),
    battery("y ~ 0 + x + z", ~ x * z + I(x^2) + I(z^2), rows),
    battery("y ~ g + x + I(x^2)", ~ g * (x + I(x^2)) + I(x^3) + I(x^4), rows)
  ))
}
save_reference(list(cases = cases), "assumptions", "lmtest")
