test_that("contributions and the baseline add up to the prediction", {
  withr::local_seed(1)
  for (classes in list(c("a", "b"), c("a", "b", "c"))) {
    pb <- small_pseudobulk(n_donors = 36, classes = classes, abundance = 2, n_batches = 2)
    pb$profiles$n_cells[2] <- 1L
    for (model in list(model_sgl(0.95), model_forest(30, 40))) {
      spec <- feature_spec("uq", composition = TRUE)
      fit <- quick_fit(pb, model = model, features = spec, covariates = "age", batch = "batch")
      predicted <- suppressWarnings(quietly(predict(fit, pb, controls = c("D01", "D03"))))
      for (by in c("cell_type", "gene")) {
        parts <- suppressWarnings(quietly(explain_samples(fit, pb, by, controls = c("D01", "D03"))))
        totals <- with(
          parts,
          tapply(contribution, list(sample, class), sum) +
            tapply(baseline, list(sample, class), mean)
        )
        if (model$kind == "sgl") {
          totals <- if (ncol(totals) == 1) plogis(totals) else exp(totals) / rowSums(exp(totals))
        }
        expect_lt(max(abs(totals[, "b"] - predicted$.pred_b)), 1e-10)
      }
    }
    expect_plot(autoplot(parts))
    expect_plot(autoplot(parts, sample = "D05"))
  }
  expect_refusal(autoplot(parts, sample = "nobody"), "explained samples")
})

test_that("the cell types with the signal explain the predictions", {
  pb <- small_pseudobulk(n_signal_types = 1)
  parts <- quietly(explain_samples(withr::with_seed(1, quick_fit(pb)), pb))
  sizes <- tapply(abs(parts$contribution), parts$cell_type, sum)
  expect_named(sizes, paste0("type_", 1:3))
  expect_gt(sizes[[1]] / sum(sizes), 0.95)
})
