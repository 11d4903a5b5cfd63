test_that("ggplot2 loads at the first plot, and its generic is the one exported", {
  skip_if_not_installed("callr")
  skip_on_cran()
  seen <- callr::r(function() {
    library(cellverdict)
    pb <- pseudobulk(simulate_cohort(4, n_genes = 20), "sample", "cell_type")
    c(
      waits = !isNamespaceLoaded("ggplot2"), plots = inherits(autoplot(pb), "ggplot"),
      same = identical(autoplot, ggplot2::autoplot)
    )
  })
  expect_equal(seen, c(waits = TRUE, plots = TRUE, same = TRUE))
})
