# Writes overall.csv from the simulated binary.csv and mixed.csv. Run it in this folder.
library(mirt)
rows <- NULL
for (file in c("binary", "mixed")) {
  answers <- read.csv(paste0(file, ".csv"))
  binary <- file == "binary"
  model <- mirt(answers, 1, if (binary) "2PL" else "gpcm", TOL = 1e-7, verbose = FALSE)
  test <- M2(model, type = if (binary) "M2*" else "C2")
  theta <- fscores(model, method = "WLE")[, 1]
  detect <- sirt::conf.detect(answers, theta, (seq_along(answers) - 1) %/% 3)$detect[1, 1]
  rows <- rbind(rows, with(test, data.frame(
    file, statistic = M2, df, p, rmsea = RMSEA, rmsea_high = RMSEA_95, srmsr = SRMSR, cfi = CFI, detect
  )))
}
write.csv(rows, "overall.csv", row.names = FALSE)
