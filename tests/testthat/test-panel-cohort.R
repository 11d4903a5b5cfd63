one_cohort_panel <- function(data, ...) {
  withr::with_seed(1, quietly(find_panel(data$x, "class", sample_data = data$meta, ...)))
}

test_that("one cohort gives a panel, validated on folds of whole donors", {
  data <- log_studies(matrix(1.5, 3), n = 60)
  data$meta$donor <- rep(1:30, each = 2)
  panel <- one_cohort_panel(data, donor = "donor", max_genes = 3)
  expect_true(all(tidy(panel)$gene %in% c("g1", "g2", "g3")))
  expect_gt(glance(panel)$auc, 0.95)
  expect_equal(glance(panel)$n_studies, 1)
  expect_setequal(panel$predictions$sample, data$meta$sample)
  expect_equal(nrow(unique(panel$predictions[c("donor", "study")])), 30)
  expect_output(print(panel), "one cohort.*folds of donors")
  expect_plot(autoplot(panel, "effects"))
  expect_match(readLines(write_report(panel, scratch_path("a.html"))), "one cohort", all = FALSE)
})

test_that("one cohort without a signal gives chance", {
  aucs <- vapply(1:6, FUN.VALUE = 0, function(seed) {
    glance(one_cohort_panel(log_studies(matrix(0), n = 40, n_genes = 1000, seed = seed)))$auc
  })
  expect_lt(abs(mean(aucs) - 0.5), 0.12)
})

test_that("one cohort needs two classes of three donors", {
  data <- log_studies(matrix(1), n = 4)
  expect_refusal(one_cohort_panel(data), "at least 3 donors")
  data <- log_studies(matrix(1), n = 12)
  data$meta$class <- c("a", "b", "c")
  expect_refusal(one_cohort_panel(data), "needs two classes")
})

test_that("a small cohort gives a panel, though a fold then has one control or none", {
  for (n in c(6, 8, 12, 18)) {
    panel <- one_cohort_panel(log_studies(matrix(2, 3), n = n))
    expect_equal(nrow(panel$predictions), n)
    expect_false(anyNA(panel$validation$accuracy_with_controls))
  }
  expect_gt(glance(panel)$accuracy, 0.8)
})
