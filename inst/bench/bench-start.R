# What a job pays before its analysis begins, and for its first plot.

rscript <- function(code, ...) {
  program <- file.path(R.home("bin"), "Rscript")
  time_of(stopifnot(system2(program, c("-e", shQuote(code), ...), stdout = FALSE) == 0))
}
bare <- rscript("0")
report("library(cellverdict)", rscript("library(cellverdict)"), "R's start", bare)
report("A command's help", rscript("cellverdict::main()", "pseudobulk --help"), "R's start", bare)

cohort <- simulate_cohort(aggregate = TRUE)
pb <- pseudobulk(cohort, "sample", "cell_type", n_cells = "n_cells")
fit <- fit_classifier(pb, "condition")
path <- tempfile(fileext = ".rds")
saveRDS(list(fit, subset(pb, sample == sample[1])), path)
report(
  "A script that predicts one sample",
  rscript("library(cellverdict); do.call(predict, readRDS(commandArgs(TRUE)))", path),
  "R's start", bare
)

grDevices::png(tempfile())
point <- ggplot2::ggplot() + ggplot2::annotate("point", 0, 0)
report("A fit's plot", time_of(print(autoplot(fit))), "ggplot2, one point", time_of(print(point)))
invisible(grDevices::dev.off())
