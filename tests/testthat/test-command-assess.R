run_on_cohort <- function(command, ..., frame = parent.frame()) {
  input <- withr::local_tempfile(fileext = ".rds")
  saveRDS(small_pseudobulk(n_batches = 2), input)
  out <- withr::local_tempfile(.local_envir = frame)
  args <- c(
    command,
    "--input",
    input,
    "--outcome",
    "condition",
    "--normalization",
    "cpm",
    "--out",
    out,
    ...
  )
  log <- capture.output(status <- main(args, exit = FALSE), type = "message")
  list(status = status, log = paste(log, collapse = " "), read = function(name) {
    file.path(out, name)
  })
}

test_that("assess gives what the function gives", {
  run <- run_on_cohort(
    "assess",
    "--models",
    "lasso",
    "--split-by",
    "batch",
    "--folds",
    "3",
    "--seed",
    "4"
  )
  expect_identical(run$status, 0L)
  expected <- withr::with_seed(4, quick_assessment(
    small_pseudobulk(n_batches = 2),
    features = feature_spec("cpm"), split = split_by("batch")
  ))
  expect_equal(tibble::as_tibble(read.delim(run$read("metrics.tsv"))), tidy(expected))
  expect_true(all(file.exists(run$read(c("report.html", "roc.png", "class_accuracy.tsv")))))
})

test_that("flags for different splits are a usage error", {
  run <- run_on_cohort("assess", "--k", "3", "--holdout", "0.2")
  expect_identical(run$status, 2L)
  expect_match(run$log, "different splits")
})

test_that("select-stable lists the planted cell types first", {
  run <- run_on_cohort("select-stable", "--subsamples", "10", "--false-selections", "2")
  expect_setequal(read.delim(run$read("cell_types.tsv"))$cell_type[1:2], c("type_1", "type_2"))
})
