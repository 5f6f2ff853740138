# Simulates the inputs in this folder and fits them with R's mirt, sirt, TAM and CDM.
# Run it here: Rscript make.R. Every fit is converged tightly on a fine grid.
suppressMessages({library(mirt); library(sirt); library(TAM); library(CDM)})
set.seed(2022)
nodes <- seq(-7, 7, length.out = 81)

# Simulated inputs ------------------------------------------------------------------------------

binary <- function(theta, slope, difficulty, guess = 0, slip = 0, prefix = "cr") {
  p <- t(guess + (1 - guess - slip) * plogis(slope * outer(-difficulty, theta, "+")))
  structure(1 * (runif(length(p)) < p), dimnames = list(NULL, paste0(prefix, seq_along(slope))))
}
stepped <- function(theta, slope, steps) {
  odds <- exp(outer(theta, 0:length(steps)) * slope - rep(cumsum(c(0, slope * steps)), each = length(theta)))
  apply(odds, 1, function(row) sample(0:length(steps), 1, prob = row))
}
with_gaps <- function(x) replace(x, runif(length(x)) < 0.1, NA)
keep <- function(table, name) {
  write.csv(table, name, row.names = FALSE, quote = FALSE, na = "")
  read.csv(name)
}

cr_slope <- c(1.3, 2.0, 1.1, 1.7, 1.5, 0.9, 1.8)
cr_difficulty <- c(-1.4, -0.8, -0.3, 0, 0.5, 0.9, 1.3)
mc_slope <- c(1.8, 2.1, 1.6, 2.0, 1.7)
mc_difficulty <- c(0.2, 0.6, 0.4, 1.0, 0.8)
guessers <- c(0.3, 0.25, 0.35, 0.3, 0.4)

theta <- rnorm(2500)
guessing <- keep(data.frame(
  weight = round(exp(rnorm(2500, 0.2 * theta, 0.5)), 1) + 0.1,
  with_gaps(cbind(
    binary(theta, cr_slope, cr_difficulty),
    binary(theta, mc_slope, mc_difficulty, guessers / 4, guessers * 3 / 4, "mc")
  ))
), "guessing.csv")

theta <- rnorm(1500)
mixed <- keep(data.frame(with_gaps(cbind(
  binary(theta, mc_slope, mc_difficulty, 0.2, 0, "mc"),
  cr1 = stepped(theta, 1.0, c(-0.8, 0.4)), cr2 = stepped(theta, 1.4, c(0.3, -0.2)),
  cr3 = stepped(theta, 0.8, c(-1.2, 0, 1.1)), cr4 = stepped(theta, 1.2, c(-0.6, 0.2, 0.9))
))), "mixed.csv")

theta <- c(rnorm(600), rnorm(500, 0.5, 1.2), rnorm(400, -0.4, 0.8))
groups <- keep(data.frame(
  group = rep(c("A", "B", "C"), c(600, 500, 400)), with_gaps(binary(theta, cr_slope, cr_difficulty))
), "groups.csv")

theta <- rnorm(2000)
lucky <- keep(data.frame(with_gaps(cbind(
  binary(theta, cr_slope, cr_difficulty), binary(theta, mc_slope, mc_difficulty, 0.2, 0, "mc")
))), "lucky.csv")

x <- guessing[-1]
is_mc <- startsWith(names(x), "mc")

# mirt ------------------------------------------------------------------------------------------

tightly <- function(estimator, ...) {
  fit <- estimator(..., quadpts = 81, TOL = 1e-6, verbose = FALSE,
                   technical = list(NCYCLES = 3000, theta_lim = c(-7, 7)))
  stopifnot(extract.mirt(fit, "converged"))
  fit
}

# One item in ogive's columns. `row` is 1 for the estimates and 2 for their standard errors.
mirt_item <- function(own, classical, row) {
  if (identical(own, classical)) {
    return(c(slope = own[row, "a1"], intercept = own[row, "d"], guess = unname(own[row, ]["c"])))
  }
  steps <- classical[row, grepl("^b[0-9]", colnames(classical))]
  if (length(steps)) return(c(slope = own[row, "a1"], setNames(steps, paste0("step", seq_along(steps)))))
  c(slope = own[row, "a1"], intercept = own[row, "d"], difficulty = classical[row, "b"],
    guess = classical[row, "g"])
}

mirt_items <- function(fit, row, group = NULL) {
  has_classical_form <- !"plain" %in% extract.mirt(fit, "itemtype")
  tables <- lapply(c(FALSE, has_classical_form), function(classical) {
    all <- coef(fit, IRTpars = classical, printSE = TRUE)
    head(if (is.null(group)) all else all[[group]], -1)
  })
  rows <- Map(function(own, classical) as.list(mirt_item(own, classical, row)), tables[[1]], tables[[2]])
  data.table::rbindlist(rows, fill = TRUE, idcol = "item")
}

from_mirt <- function(fit, errors = FALSE, group = NULL) {
  population <- function(row) {
    all <- coef(fit, printSE = TRUE)
    values <- t(sapply(if (is.null(group)) list(all) else all, function(g) g$GroupPars[row, ]))
    list(mean = I(unname(values[, 1])), variance = I(unname(values[, 2])))
  }
  c(list(loglik = logLik(fit), n_parameters = extract.mirt(fit, "nest"),
         items = mirt_items(fit, 1, group), groups = population(1)),
    if (errors) list(errors = mirt_items(fit, 2, group), group_errors = population(2)))
}

three_pl <- ifelse(is_mc, "3PL", "2PL")

# mirt holds the guess as a logit, and with its "expbeta" prior on that it stops short of the
# posterior mode. So the 3PL with priors is written with the guess itself as the parameter.
plain_3pl <- createItem("plain", c(a1 = 1, d = 0, c = 0.2), rep(TRUE, 3), function(par, Theta, ncat) {
  p <- par[3] + (1 - par[3]) * plogis(par[1] * Theta[, 1] + par[2])
  cbind(1 - p, p)
}, lbound = c(0.01, -20, 0.001), ubound = c(10, 20, 0.9))
# Under these priors the errors of its built-in 2PL are up to 2% off those of the same curve written
# out, which is differentiated numerically.
plain_2pl <- createItem("plain_2pl", c(a1 = 1, d = 0), rep(TRUE, 2), function(par, Theta, ncat) {
  p <- plogis(par[1] * Theta[, 1] + par[2])
  cbind(1 - p, p)
}, lbound = c(0.01, -20), ubound = c(10, 20))
priors <- mirt.model("F = 1-12
  PRIOR = (1-12, a1, lnorm, 0, 0.5), (1-12, d, norm, 0, 2), (8-12, c, beta, 5, 17)")

# Group B alone, with its first four items held at their true values.
group_b <- groups[groups$group == "B", -1]
anchored <- mirt(group_b, 1, "2PL", pars = "values")
for (i in 1:4) {
  rows <- anchored$item == paste0("cr", i) & anchored$name %in% c("a1", "d")
  anchored$value[rows] <- cr_slope[i] * c(1, -cr_difficulty[i])
  anchored$est[rows] <- FALSE
}
anchored$est[anchored$item == "GROUP"] <- TRUE

# For the steps of a GPCM item coef() prints errors that do not follow from mirt's own covariance
# matrix, so they are worked out from that matrix here: step k = (d[k - 1] - d[k]) / a1.
with_step_errors <- function(fit) {
  result <- from_mirt(fit, TRUE)
  free <- subset(mod2values(fit), est)
  for (item in which(extract.mirt(fit, "itemtype") == "gpcm")) {
    own <- which(free$item == result$items$item[item])
    for (k in seq_along(own[-1])) {
      step <- paste0("step", k)
      gradient <- c(-result$items[[step]][item], (seq_along(own[-1]) == k - 1) - (seq_along(own[-1]) == k))
      result$errors[[step]][item] <- sqrt(c(gradient %*% vcov(fit)[own, own] %*% gradient)) / free$value[own[1]]
    }
  }
  result
}

references <- list(
  mirt_2PL = from_mirt(tightly(mirt, x, 1, "2PL", SE = TRUE), TRUE),
  mirt_2PL_sandwich = from_mirt(tightly(mirt, x, 1, "2PL", SE = TRUE, SE.type = "sandwich"), TRUE),
  mirt_3PL = from_mirt(tightly(mirt, lucky, 1, three_pl, SE = TRUE), TRUE),
  mirt_3PL_priors = from_mirt(tightly(mirt, lucky, priors, ifelse(is_mc, "plain", "plain_2pl"),
    customItems = list(plain = plain_3pl, plain_2pl = plain_2pl), SE = TRUE), TRUE),
  mirt_3PL_GPCM = with_step_errors(tightly(mirt, mixed, 1, rep(c("3PL", "gpcm"), c(5, 4)), SE = TRUE)),
  mirt_GRM = from_mirt(tightly(mirt, mixed, 1, rep(c("2PL", "graded"), c(5, 4)), SE = TRUE), TRUE),
  mirt_groups = from_mirt(tightly(multipleGroup, groups[-1], 1, group = groups$group, SE = TRUE,
    invariance = c("slopes", "intercepts", "free_means", "free_var")), TRUE, "A"),
  mirt_anchored = from_mirt(tightly(mirt, group_b, 1, "2PL", pars = anchored, SE = TRUE), TRUE)
)

# sirt and CDM ----------------------------------------------------------------------------------

curve <- function(name, extra, lower, upper, right) {
  start <- c(slope = 1, intercept = 0, extra)
  xxirt_createDiscItem(name, start, rep(TRUE, length(start)), lower = c(-10, -60, lower),
    upper = c(10, 60, upper), P = function(par, Theta, ncat) {
      p <- right(par[1] * Theta[, 1] + par[2], par[3], Theta[, 1])
      cbind(1 - p, p)
    })
}
curves <- list(
  curve("2PL", NULL, NULL, NULL, function(z, ...) plogis(z)),
  curve("4PGL", c(guessers = 0.1), 0, 0.95, function(z, g, theta) g / 4 + (1 - g) * plogis(z)),
  curve("3PLRH", c(asymmetry = 0), -3, 3, function(z, delta, theta) plogis(sqrt(1 + exp(-delta * theta)) * z))
)
normal <- xxirt_createThetaDistribution(c(mean = 0, sd = 1), c(FALSE, FALSE), function(par, Theta, G) {
  matrix(prop.table(dnorm(Theta[, 1], par[1], par[2])), ncol = 1)
})

from_sirt <- function(model) {
  types <- ifelse(is_mc, model, "2PL")
  fit <- xxirt(x, matrix(nodes), customItems = curves, customTheta = normal, verbose = FALSE,
    partable = xxirt_createParTable(x, types, curves), globconv = 1e-10, conv = 1e-7,
    maxit = 3000, mstep_iter = 20, mstep_reltol = 1e-12, h = 1e-6)
  misfit <- IRT.RMSD(fit)
  items <- data.table::dcast(data.table::as.data.table(fit$partable), item ~ parname, value.var = "value")
  list(loglik = -fit$ic$deviance / 2, n_parameters = fit$ic$np, items = items,
       item_fit = data.frame(item = names(x), rmsd = misfit$RMSD[[2]], md = misfit$MD[[2]]))
}
for (model in c("2PL", "4PGL", "3PLRH")) references[[paste0("sirt_", model)]] <- from_sirt(model)

# TAM -------------------------------------------------------------------------------------------

from_tam <- function(estimator, ...) {
  fit <- estimator(x, ..., verbose = FALSE,
    control = list(nodes = nodes, conv = 1e-8, convD = 1e-9, convM = 1e-9, maxiter = 5000, Msteps = 10))
  list(loglik = -fit$deviance / 2, n_parameters = fit$ic$np, aic = fit$ic$AIC, bic = fit$ic$BIC,
       ghp = fit$ic$GHP, groups = list(mean = I(c(fit$beta)), variance = I(c(fit$variance))),
       items = data.frame(item = names(x), slope = unname(fit$B[, 2, 1]), intercept = fit$AXsi[, 2]))
}
references$TAM_Rasch <- from_tam(tam.mml)
references$TAM_2PL_weighted <- from_tam(tam.mml.2pl, pweights = guessing$weight)

references$versions <- sapply(c("mirt", "sirt", "TAM", "CDM"), function(p) format(packageVersion(p)), simplify = FALSE)
jsonlite::write_json(references, "fits.json", dataframe = "columns", auto_unbox = TRUE, digits = 7, na = "null", pretty = TRUE)
