test_that("planted cell types and genes are stable", {
  pb <- small_pseudobulk(n_donors = 48, n_cell_types = 6, n_cells = 600, n_signal_genes = 5)
  stability <- withr::with_seed(1, select_stable(pb, "condition", subsamples = 30))
  types <- tidy(stability, "cell_type")
  expect_setequal(types$cell_type[types$stable], c("type_1", "type_2"))
  expect_identical(nrow(types), 6L)
  genes <- tidy(stability)
  expect_gte(sum(is_planted(genes[genes$stable, ], pb)), 8)
  expect_equal(sum(genes$frequency), stability$bounds$selected[2])
  expect_true(all(stability$bounds$false_selections <= 1))
  expect_output(print(stability), "2 stable cell types")
  expect_plot(autoplot(stability))
  expect_plot(autoplot(stability, "cell_type"))
})

test_that("noise stays within the bound", {
  withr::local_seed(1)
  false <- vapply(1:8, function(seed) {
    pb <- small_pseudobulk(seed, 30, 100, 6, n_cells = 600, effect = 0)
    stability <- quietly(select_stable(
      pb,
      "condition",
      features = feature_spec("cpm", "naive"),
      subsamples = 30
    ))
    c(sum(stability$cell_types$stable), sum(stability$genes$stable)) -
      stability$bounds$false_selections
  }, double(2))
  expect_true(all(rowMeans(false) <= 0))
})

test_that("bad settings are refused", {
  pb <- small_pseudobulk()
  expect_refusal(select_stable(pb, "condition", model = model_forest()), "lasso")
  expect_refusal(select_stable(pb, "condition", threshold = 0.5), "from 0.6 to 1")
})
