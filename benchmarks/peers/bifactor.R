# Times the testlet model by R mirt's bfactor: Rscript bifactor.R FOLDER.
folder <- commandArgs(TRUE)[1]
x <- read.csv(file.path(folder, "scores.csv"))
passages <- scan(file.path(folder, "passages.txt"), quiet = TRUE)
same_slopes <- sprintf("(%d, a1, a%d)", seq_along(passages), passages + 1)
variances <- sprintf("S%1$d*S%1$d", unique(passages))
model <- sprintf("G = 1-%d\nCONSTRAIN = %s\nCOV = %s", ncol(x), toString(same_slopes), toString(variances))
took <- system.time(fit <- mirt::bfactor(x, passages, mirt::mirt.model(model), verbose = FALSE))
cat(jsonlite::toJSON(list(seconds = sum(took[1:2]), converged = mirt::extract.mirt(fit, "converged")),
                     auto_unbox = TRUE), "\n")
