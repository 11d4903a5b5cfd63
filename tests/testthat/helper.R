# Real data lives outside the project, in the folder that CELLVERDICT_TEST_DATA names.
real_data_path <- function(...) {
  folder <- Sys.getenv("CELLVERDICT_TEST_DATA")
  skip_if(!nzchar(folder), "CELLVERDICT_TEST_DATA is not set")
  file.path(folder, ...)
}

real_data <- function(...) readRDS(real_data_path(...))

quietly <- function(code) suppressMessages(code)

# A pseudobulk of a small simulated cohort, with the planted truth as an attribute.
small_pseudobulk <- function(seed = 1, n_donors = 24, n_genes = 200, n_cell_types = 3, ...) {
  cohort <- simulate_cohort(
    n_donors = n_donors, n_genes = n_genes, n_cell_types = n_cell_types, ...,
    aggregate = TRUE, seed = seed
  )
  pb <- pseudobulk(cohort, "sample", "cell_type", donor = "donor", n_cells = "n_cells")
  structure(pb, truth = cohort$truth)
}

expect_refusal <- function(code, pattern) {
  error <- expect_error(quietly(code), class = "cellverdict_error")
  expect_match(gsub("\\s+", " ", conditionMessage(error)), pattern)
}

expect_plot <- function(plot) {
  expect_s3_class(plot, "ggplot")
  withr::with_pdf(NULL, expect_no_warning(ggplot2::ggplotGrob(plot)))
}
