# What users read. Figures are masked, as other tests check them and their last digits can differ.
expect_wording <- function(lines) {
  masked <- gsub("-?[0-9]+\\.[0-9]+(e-[0-9]+)?|[0-9]+(?=%)", "#", lines, perl = TRUE)
  expect_snapshot(writeLines(trimws(masked, "right")))
}

printed <- function(x) c(utils::capture.output(print(x)), "")

refusal <- function(code) {
  error <- expect_error(quietly(code), class = "cellverdict_error")
  c(paste0(deparse(conditionCall(error)[[1]]), "():"), conditionMessage(error), "")
}

withr::local_seed(1)
pb <- outcome_pseudobulk()

test_that("results print what they found and how sure it is", {
  withr::local_options(cli.width = 500)
  cohort <- cell_cohort()
  results <- quietly(list(
    pb, fit_classifier(pb, "condition"), quick_assessment(pb),
    outcome_fit(pb, both_outcomes()[[1]]), outcome_fit(pb, both_outcomes()[[2]]),
    check_samples(pb, "condition"), panel_of(log_studies(matrix(2, 2, 3)), max_genes = 2),
    quick_scores(cohort), test_neighborhoods(cohort, "condition", "sample")
  ))
  expect_wording(unlist(lapply(results, printed)))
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
