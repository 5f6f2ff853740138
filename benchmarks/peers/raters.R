# Times the many-facet partial credit model: Rscript raters.R MARKS.csv TAM|sirt.
# With `known`, writes sirt's data.ratings1 to that file.
arguments <- commandArgs(TRUE)
if (arguments[2] == "known") {
  data(data.ratings1, package = "sirt")
  write.csv(data.ratings1, arguments[1], row.names = FALSE)
  cat("{}\n")
  quit()
}
wide <- reshape(read.csv(arguments[1]), idvar = c("id", "judge"), timevar = "task", direction = "wide")
wide <- wide[order(wide$id), ]
marks <- wide[, -(1:2)]
fit <- function() if (arguments[2] == "TAM") {
  TAM::tam.mml.mfr(marks, facets = wide["judge"], formulaA = ~ item + item:step + judge, pid = wide$id, verbose = FALSE)
} else {
  sirt::rm.facets(marks, pid = wide$id, rater = wide$judge)
}
invisible(capture.output(fit(), took <- system.time(found <- fit())))
cat(sprintf('{"seconds": %f, "loglik": %f}\n', sum(took[1:2]), found$deviance / -2))
