# The delta method and average contrasts, for test_delta.py and test_marginal_effects.py.
source("common.R")
d <- read.csv("../../datasets/earnings.csv")
d$exp2 <- d$experience^2
fit <- lm(log(earnings) ~ education + experience + exp2 + female, d)

expressions <- c(
  "-experience / (2 * exp2)", "100 * (exp(female) - 1)", "sqrt(education) * log(experience)",
  "education^female"
)
delta <- lapply(expressions, function(text) {
  found <- car::deltaMethod(fit, text, vcov. = sandwich::vcovHC(fit, "HC1"))
  list(text = gsub("exp2", "I(experience**2)", text), estimate = found$Estimate, error = found$SE)
})

d$kids <- factor(pmin(d$dependents, 2))
fit <- lm(earnings ~ kids * education + tenure, d, weights = experience)
found <- marginaleffects::avg_comparisons(
  fit, variables = list(kids = "reference", education = 1), by = "female", wts = "experience",
  vcov = "HC3"
)
found <- found[order(found$term, found$contrast, found$female), ]
contrasts <- list(estimate = found$estimate, error = found$std.error)

save_reference(
  list(delta = delta, contrasts = contrasts), "effects", c("car", "sandwich", "marginaleffects")
)
