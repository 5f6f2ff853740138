# Times one fit by R's mirt, sirt or TAM at its default settings: Rscript fit.R FOLDER PEER.
# FOLDER holds job.json and scores.bin, as benchmarks/fitting.py writes them.
arguments <- commandArgs(TRUE)
job <- jsonlite::read_json(file.path(arguments[1], "job.json"), simplifyVector = TRUE)
models <- job$models
cells <- readBin(file.path(arguments[1], "scores.bin"), "integer", job$persons * length(models), size = 1)
x <- matrix(replace(cells, cells < 0, NA), job$persons, byrow = TRUE,
            dimnames = list(NULL, paste0("i", seq_along(models))))
rm(cells)
group <- if (length(job$groups)) job$groups

# Each peer: `fit` is timed, and `answer` puts its result into ogive's terms.
peers <- list()

peers$mirt <- list(
  fit = function() {
    types <- ifelse(models == "GPCM", "gpcm", models)
    if (is.null(group)) return(mirt::mirt(x, 1, types, SE = job$errors, verbose = FALSE))
    mirt::multipleGroup(x, 1, factor(group), types, SE = job$errors, verbose = FALSE,
                        invariance = c("slopes", "intercepts", "free_means", "free_var"))
  },
  answer = function(fit) {
    tables <- mirt::coef(fit, simplify = TRUE)
    if (is.null(group)) tables <- list(tables)
    items <- as.data.frame(tables[[1]]$items)
    sums <- as.matrix(items[grepl("^d[1-9]", names(items))])
    intercepts <- if (ncol(sums)) cbind(ifelse(is.na(items$d), sums[, 1], items$d), sums[, -1]) else cbind(items$d)
    list(converged = mirt::extract.mirt(fit, "converged"), slope = items$a1, intercepts = intercepts,
         guess = items$g, slip = 1 - items$u, mean = unname(sapply(tables, function(t) t$means[1])),
         sd = unname(sapply(tables, function(t) sqrt(t$cov[1]))))
  }
)

peers$TAM <- list(
  fit = function() {
    fit <- if (any(models == "3PL")) {
      TAM::tam.mml.3pl(x, group = group, est.guess = cumsum(models == "3PL") * (models == "3PL"),
                       guess = 0.2 * (models == "3PL"), est.variance = FALSE, verbose = FALSE)
    } else {
      TAM::tam.mml.2pl(x, group = group, irtmodel = if (any(models == "GPCM")) "GPCM" else "2PL", verbose = FALSE)
    }
    if (job$errors) TAM::tam.se(fit)
    fit
  },
  answer = function(fit) {
    means <- if (is.null(group)) 0 else c(fit$beta)
    variances <- if (is.null(group)) c(fit$variance) else tapply(fit$variance, group, `[`, 1)
    list(converged = fit$iter < fit$control$maxiter, slope = unname(fit$B[, 2, 1]),
         intercepts = fit$AXsi[, -1, drop = FALSE], guess = fit$guess, mean = means, sd = unname(c(sqrt(variances))))
  }
)

# The guessing paper's way: curves written in R, and its limits on the parameters.
peers$sirt <- list(
  fit = function() {
    curve <- function(name, extra, lower, upper, right) {
      start <- c(slope = 1, intercept = 0, extra)
      sirt::xxirt_createDiscItem(name, start, rep(TRUE, length(start)), lower = c(-10, -60, lower),
        upper = c(10, 60, upper), P = function(par, Theta, ncat) {
          p <- right(par[1] * Theta[, 1] + par[2], par[3], Theta[, 1])
          cbind(1 - p, p)
        })
    }
    curves <- list(
      curve("2PL", NULL, NULL, NULL, function(z, ...) plogis(z)),
      curve("4PGL", c(guessers = 0.1), 0, 0.95, function(z, g, theta) g / 4 + (1 - g) * plogis(z))
    )
    normal <- sirt::xxirt_createThetaDistribution(c(mean = 0, sd = 1), c(FALSE, FALSE),
      function(par, Theta, G) matrix(prop.table(dnorm(Theta[, 1], par[1], par[2])), ncol = 1))
    sirt::xxirt(x, matrix(seq(-6, 6, length.out = 41)), customItems = curves, customTheta = normal,
                partable = sirt::xxirt_createParTable(x, models, curves), verbose = FALSE)
  },
  answer = function(fit) {
    column <- function(name) {
      rows <- fit$partable[fit$partable$parname == name, ]
      rows$value[match(colnames(x), rows$item)]
    }
    list(converged = fit$converged, slope = column("slope"), intercepts = cbind(column("intercept")),
         guess = column("guessers") / 4, slip = column("guessers") * 3 / 4)
  }
)

peer <- peers[[arguments[2]]]
invisible(loadNamespace(arguments[2]))
timed <- function() system.time(fit <<- peer$fit())[["elapsed"]]
seconds <- timed()
# R compiles nothing ahead of a fit, so only a short run gains from being repeated warm.
if (job$warm && seconds < 5) seconds <- min(seconds, timed())
answer <- Filter(length, c(list(seconds = seconds), peer$answer(fit)))
cat("\n", jsonlite::toJSON(answer, auto_unbox = TRUE, digits = 10, na = "null"), "\n", sep = "")
