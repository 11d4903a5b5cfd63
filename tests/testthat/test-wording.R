# What users read. Figures are masked, as other tests check them and their last digits can differ.
expect_wording <- function(lines) {
  masked <- gsub("-?[0-9]+\\.[0-9]+(e-[0-9]+)?|[0-9]+(?=%)", "#", lines, perl = TRUE)
  expect_snapshot(writeLines(trimws(masked, "right")))
}

printed <- function(code) c(utils::capture.output(print(withr::with_seed(1, quietly(code)))), "")

refusal <- function(code) {
  error <- expect_error(quietly(code), class = "cellverdict_error")
  c(paste0(deparse(conditionCall(error)[[1]]), "():"), conditionMessage(error), "")
}

withr::local_seed(1)
pb <- outcome_pseudobulk()

test_that("results print what they found and how sure it is", {
  withr::local_options(cli.width = 500)
  cohort <- cell_cohort()
  expect_wording(c(
    printed(pb), printed(fit_classifier(pb, "condition")), printed(quick_assessment(pb)),
    printed(outcome_fit(pb, both_outcomes()[[1]])), printed(outcome_fit(pb, both_outcomes()[[2]])),
    printed(check_samples(pb, "condition")),
    printed(panel_of(log_studies(matrix(2, 2, 3)), max_genes = 2)),
    printed(quick_scores(cohort)), printed(test_neighborhoods(cohort, "condition", "sample"))
  ))
})

test_that("errors blame the user's call, and name the cause and the way out", {
  withr::local_options(cli.width = 500, cli.condition_width = 500)
  cohort <- simulate_cohort(6, n_genes = 20, n_cell_types = 2, n_cells = 30, seed = 1)
  sum_cells <- function(counts, ...) {
    pseudobulk(counts, "sample", "cell_type", cell_data = cohort$cell_data, ...)
  }
  summed <- quietly(sum_cells(cohort$counts))
  expect_wording(c(
    refusal(sum_cells(log1p(cohort$counts))),
    refusal(sum_cells(cohort$counts, donor = "donr")),
    refusal(fit_classifier(summed, "cell_type")),
    refusal(fit_classifier(cohort$counts, "condition")),
    refusal(fit_classifier(pb, "condition", covariate = "age", fold = 3, nfolds = 3)),
    refusal(fit_classifier(pb, "condition", reference = "healthy")),
    refusal(fit_classifier(subset(pb, condition == "control"), "condition")),
    refusal(test_genes(pb, "condition", method = "edger")),
    refusal(find_panel(pb, "condition", "condition"))
  ))
})
