# Times scoring by R mirt: Rscript score.R FOLDER METHOD PERSONS.
# FOLDER holds mirt.csv and scores.bin, as benchmarks/scoring.py writes them.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
items <- read.csv(file.path(arguments[1], "mirt.csv"), row.names = 1)
count <- as.integer(arguments[3]) * nrow(items)
scores <- readBin(file.path(arguments[1], "scores.bin"), "integer", count, size = 1)
scores <- matrix(scores, ncol = nrow(items), byrow = TRUE, dimnames = list(NULL, rownames(items)))
scores[scores < 0] <- NA

values <- mirt(scores, 1, "3PL", pars = "values")
for (name in c("a1", "d", "g")) values$value[values$name == name] <- items[[name]]
values$est <- FALSE
model <- mirt(scores, 1, "3PL", pars = values, TOL = NaN, verbose = FALSE)

seconds <- system.time(
  theta <- fscores(model, method = toupper(arguments[2]), full.scores.SE = TRUE)[, 1]
)[["elapsed"]]
cat(jsonlite::toJSON(list(seconds = seconds, theta = head(theta, 500)), auto_unbox = TRUE, digits = 8), "\n")
