# One replication of the guessing study as its author ran it: five models by sirt::xxirt.
# Usage: study_sirt.R RESPONSES.csv, with items C01-C15 and M01-M15.
suppressMessages(library(sirt))

answers <- read.csv(commandArgs(trailingOnly = TRUE)[1])
theta <- matrix(seq(-6, 6, length.out = 41))

normal <- xxirt_createThetaDistribution(
  par = c(mean = 0, sd = 1), est = c(FALSE, FALSE),
  P = function(par, Theta, G) matrix(dnorm(Theta[, 1]) / sum(dnorm(Theta[, 1])))
)

item_class <- function(name, right, start, lower = NULL, upper = NULL) {
  xxirt_createDiscItem(
    name = name, par = c(a = 1, b = 0, start), est = rep(TRUE, 2 + length(start)),
    lower = c(a = -10, b = -Inf, lower), upper = c(a = 10, b = Inf, upper),
    P = function(par, Theta, ncat) {
      p <- right(par, Theta[, 1], par[1] * Theta[, 1] - par[2])
      cbind(1 - p, p)
    }
  )
}

classes <- list(
  item_class("2PL", function(par, x, z) plogis(z), NULL),
  item_class("3PL", function(par, x, z) par[3] + (1 - par[3]) * plogis(z),
             c(c = 0.1), c(c = 0), c(c = 0.95)),
  item_class("4PGL", function(par, x, z) par[3] / 4 + (1 - par[3]) * plogis(z),
             c(g = 0.1), c(g = 0), c(g = 0.95)),
  item_class("R4PL", function(par, x, z) par[3] + (1 - par[3] - par[4]) * plogis(z),
             c(c = 0.1, d = 0.02), c(c = 0, d = 0), c(c = 0.5, d = 0.5)),
  item_class("3PLRH", function(par, x, z) plogis(sqrt(1 + exp(-par[3] * x)) * z),
             c(delta = 0), c(delta = -3), c(delta = 3))
)

logliks <- list()
seconds <- system.time(for (model in c("2PL", "3PL", "4PGL", "R4PL", "3PLRH")) {
  types <- ifelse(startsWith(names(answers), "M"), model, "2PL")
  table <- xxirt_createParTable(answers, itemtype = types, customItems = classes)
  fit <- xxirt(answers, Theta = theta, partable = table, customItems = classes,
               customTheta = normal, verbose = FALSE)
  logliks[[model]] <- as.numeric(logLik(fit))
})[["elapsed"]]

cat("\n", jsonlite::toJSON(list(seconds = seconds, logliks = logliks), auto_unbox = TRUE, digits = NA),
    "\n", sep = "")
