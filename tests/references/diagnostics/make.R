# What R mirt, TAM and CDM say of the simulated answers. Run here, after inputs.py.
suppressMessages({library(mirt); library(TAM); library(CDM)})

with_mirt <- function(file, type) {
  answers <- read.csv(file)
  types <- ifelse(sapply(answers, max) > 1, type, "2PL")
  model <- mirt(answers, 1, types, TOL = 1e-8, quadpts = 121, verbose = FALSE,
                technical = list(NCYCLES = 5000))
  fit <- itemfit(model, "S_X2", quadpts = 121)
  wle <- fscores(model, method = "WLE")
  list(s_x2 = fit$S_X2, df = fit$df.S_X2, p = fit$p.S_X2,
       q3 = unname(unclass(residuals(model, type = "Q3", verbose = FALSE))),
       lz = personfit(model, Theta = wle)$Zh[1:60])
}

booklets <- read.csv("booklets.csv")
answers <- booklets[, 1:9]
control <- list(nodes = seq(-8, 8, length = 121), conv = 1e-8, convD = 1e-9, convM = 1e-8,
                maxiter = 5000, Msteps = 10)
rasch <- tam.mml(answers, control = control, verbose = FALSE)
free <- tam.mml.2pl(answers, irtmodel = "GPCM", control = control, verbose = FALSE)
grouped <- function(items) {
  tam.mml.2pl(answers[items], irtmodel = "GPCM", group = booklets$group,
              pweights = booklets$weight, control = control, verbose = FALSE)
}
mean_squares <- function(model) msq.itemfit(model)$itemfit[c("Infit", "Outfit")]
deviations <- function(model, groups) {
  found <- IRT.RMSD(model)
  list(rmsd = unname(as.matrix(found$RMSD[groups + 1])), md = unname(as.matrix(found$MD[groups + 1])))
}
classical <- itemstats(read.csv("mixed.csv"))

jsonlite::write_json(list(
  versions = lapply(c(mirt = "mirt", TAM = "TAM", CDM = "CDM"), function(p) as.character(packageVersion(p))),
  binary = with_mirt("binary.csv", "gpcm"),
  gpcm = with_mirt("mixed.csv", "gpcm"),
  graded = with_mirt("mixed.csv", "graded"),
  mean_squares = list(Rasch = mean_squares(rasch), GPCM = mean_squares(free)),
  deviations = list(Rasch = deviations(rasch, 1), GPCM = deviations(free, 1),
                    grouped = deviations(grouped(1:9), 1:2), binary = deviations(grouped(1:6), 1:2)),
  classical = list(alpha = classical$overall$alpha, rit = classical$itemstats$total.r,
                   rir = classical$itemstats$total.r_if_rm, alpha_without = classical$itemstats$alpha_if_rm)
), "peers.json", digits = 7, auto_unbox = TRUE, dataframe = "columns")
