test_that("results saved in every format load, and predict as they did", {
  for (version in seq_len(format_version)) {
    saved <- readRDS(test_path("fixtures", paste0("saved-format-", version, ".rds")))
    predictions <- function(...) quietly(lapply(saved$models, predict, saved$pb, ...))
    expect_equal(predictions(), saved$predictions)
    expect_equal(predictions(controls = c("D01", "D02", "D03")), saved$recalibrated)
    expect_equal(lapply(saved$models, tidy), saved$tables)
    for (result in c(list(saved$pb), saved$models)) {
      expect_output(print(result))
      expect_plot(autoplot(result))
    }
    expect_true(glance(quick_fit(subset(saved$pb, study != "study_1")))$converged)
  }
})

test_that("a result from a newer format is refused", {
  saved <- readRDS(test_path("fixtures", "saved-format-1.rds"))
  newer <- function(x) `$<-`(x, "format_version", format_version + 1L)
  for (model in saved$models) {
    expect_refusal(predict(newer(model), saved$pb), "newer cellverdict.*Update the package")
    expect_refusal(predict(model, newer(saved$pb)), "newer cellverdict")
  }
  expect_refusal(fit_classifier(newer(saved$pb), "condition"), "newer cellverdict")
})
