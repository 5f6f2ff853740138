# Rscript diagnostics.R RESPONSES.csv: the diagnostics of mirt, TAM and CDM, without their fits.
suppressMessages({library(mirt); library(TAM); library(CDM)})
table <- read.csv(commandArgs(TRUE)[1])
answers <- table[names(table) != "group"]

timed <- function(call) {
  seconds <- system.time(values <- call)[["elapsed"]]
  list(seconds = seconds, values = as.vector(values))
}

model <- mirt(answers, 1, "2PL", TOL = 1e-6, verbose = FALSE)
tam <- tam.mml.2pl(answers, control = list(nodes = seq(-6, 6, length = 61), conv = 1e-6), verbose = FALSE)
found <- list(
  rmsd = timed(IRT.RMSD(tam)$RMSD$Group1),
  infit = timed(msq.itemfit(tam)$itemfit$Infit),
  s_x2 = timed(itemfit(model, "S_X2")$S_X2),
  q3 = timed({
    q3 <- residuals(model, type = "Q3", verbose = FALSE)
    sort(q3[upper.tri(q3)], decreasing = TRUE)
  }),
  lz = timed(personfit(model, method = "WLE")$Zh)
)

grouped <- multipleGroup(answers, 1, group = table$group, TOL = 1e-6, verbose = FALSE,
                         invariance = c("slopes", "intercepts", "free_means", "free_var"))
found$dif <- timed(DIF(grouped, c("a1", "d"), scheme = "drop", verbose = FALSE)$X2)
cat(jsonlite::toJSON(found, digits = 8, auto_unbox = TRUE), "\n")
