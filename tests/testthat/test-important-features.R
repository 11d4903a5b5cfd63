pb <- small_pseudobulk()
fits <- withr::with_seed(1, lapply(
  list(sgl = model_sgl(0.95), lasso = model_lasso(), forest = model_forest(30, 100)),
  function(model) quick_fit(pb, model = model)
))

test_that("the cuts are the paper's", {
  expect_identical(important_features(fits$sgl), subset(tidy(fits$sgl), abs(estimate) >= 0.02))
  expect_identical(important_features(fits$forest), subset(tidy(fits$forest), importance >= 60))
  expect_identical(
    important_features(fits$forest, 100),
    subset(tidy(fits$forest), importance == 100)
  )
  expect_refusal(important_features(pb), "fit_classifier")
})

test_that("figures take named results, and count each feature once", {
  expect_plot(plot_paths(sgl = fits$sgl, lasso = fits$lasso))
  expect_plot(plot_composition(fits, threshold = c(forest = 30)))
  overlap <- plot_overlap(fits)
  expect_plot(overlap)
  every <- unique(do.call(
    rbind,
    lapply(fits, function(fit) important_features(fit)[c("cell_type", "gene")])
  ))
  expect_identical(nrow(overlap$data), nrow(every))
  expect_plot(plot_overlap(fits, threshold = 1000))
  expect_refusal(plot_paths(fits), "forest has no path")
  expect_refusal(plot_overlap(unname(fits)), "different names")
})

test_that("a cell type keeps its colour, and 30 types have 30 colours", {
  colour_of <- function(plot, aesthetic) {
    ggplot2::ggplot_build(plot)$plot$scales$get_scales(aesthetic)$map("type_2")
  }
  expect_identical(
    unname(colour_of(plot_composition(fits), "fill")),
    unname(colour_of(autoplot(fits$sgl), "colour"))
  )
  expect_length(unique(safe_colours(30)), 30)
})
