# Simulated calibrations of three overlapping tests, and sirt's links between them. Run here.
suppressMessages(library(sirt))
set.seed(1)
slope <- rlnorm(30, 0.2, 0.3)
difficulty <- rnorm(30)
calibration <- function(study, items, mean, sd) {
  data.frame(
    study = study,
    item = sprintf("i%02d", items),
    slope = round(slope[items] * sd * rlnorm(length(items), 0, 0.08), 4),
    difficulty = round((difficulty[items] - mean) / sd + rnorm(length(items), 0, 0.1), 4)
  )
}
items <- rbind(
  calibration("s1", 1:18, 0, 1), calibration("s2", 7:26, 0.4, 1.2), calibration("s3", 15:30, -0.5, 0.8)
)
write.csv(items, "items.csv", row.names = FALSE)

first <- items[items$study == "s1", ]
second <- items[items$study == "s2", ]
both <- merge(first, second, by = "item")
pars <- setNames(both[c("slope.x", "difficulty.x", "slope.y", "difficulty.y")], c("a1", "b1", "a2", "b2"))
theta <- seq(-5, 5, length = 41)
by_curves <- function(method, type) {
  found <- linking_2groups(pars, method, type, Theta = theta, wgt = dnorm(theta) / sum(dnorm(theta)),
                           control_optimizer = list(rel.tol = 1e-14))
  list(origin = found$par[[1]], unit = found$par[[2]])
}
# With more than two studies, linking.haberman weights the items, and only the lq version is
# ordinary least squares.
constants <- function(found) with(found$transf.personpars, list(unit = A_theta, origin = B_theta))
of_two <- linking.haberman(items[items$study != "s3", ], conv = 1e-12, progress = FALSE)
of_three <- linking.haberman.lq(items, pow = 2)
rasch <- equating.rasch(second[c("item", "difficulty")], first[c("item", "difficulty")])

jsonlite::write_json(list(
  sirt = as.character(packageVersion("sirt")),
  haebara = list(one_way = by_curves("Hae", "asymm"), symmetric = by_curves("Hae", "symm")),
  "stocking-lord" = list(one_way = by_curves("SL", "asymm"), symmetric = by_curves("SL", "symm")),
  haberman = list(two = constants(of_two), three = constants(of_three)),
  rasch = list(origin = rasch$B.est$Mean.Mean, link_error = rasch$descriptives$linkerror)
), "sirt.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
