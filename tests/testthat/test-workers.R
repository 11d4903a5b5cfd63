back_ends <- function() {
  skip_if_not_installed("BiocParallel")
  skip_on_os("windows")
  list(socket = BiocParallel::SnowParam(2), forked = BiocParallel::MulticoreParam(2))
}

# Free of the test's environment, which would otherwise travel with it.
portable <- function(fn) rlang::set_env(fn, asNamespace("cellverdict"))

draw <- portable(function(job, threads) {
  set.seed(job)
  inform_user("Job {job}")
  list(draws = c(stats::rnorm(2), sample(100, 2)), threads = threads)
})

run_draws <- function(workers) {
  set.seed(1)
  said <- capture_messages(results <- map_jobs(c(a = 1, b = 2, c = 3), draw, workers, 2))
  list(
    same = list(lapply(results, `[[`, "draws"), trimws(said), stats::runif(1)),
    threads = unique(vapply(results, `[[`, 0, "threads"))
  )
}

test_that("workers give the serial results, messages and random stream, and share the threads", {
  serial <- run_draws(NULL)
  expect_equal(serial$threads, 2)
  for (workers in back_ends()) {
    parallel <- run_draws(workers)
    expect_identical(parallel$same, serial$same)
    expect_equal(parallel$threads, 1)
  }
})

test_that("a batchtools back end gives the serial results", {
  back_ends()
  skip_if_not_installed("batchtools")
  withr::local_dir(withr::local_tempdir())
  withr::local_options(batchtools.verbose = FALSE)
  workers <- BiocParallel::BatchtoolsParam(2, cluster = "multicore")
  set.seed(1)
  results <- quietly(map_jobs(c(a = 1, b = 2, c = 3), draw, workers, 2))
  expect_identical(lapply(results, `[[`, "draws"), run_draws(NULL)$same[[1]])
})

test_that("a scheduler's worker keeps to its allotted cores", {
  withr::local_envvar(SLURM_CPUS_PER_TASK = 4)
  expect_equal(worker_threads(16, NULL), 4)
  expect_equal(worker_threads(2, NULL), 2)
})

test_that("errors and warnings keep their class and text", {
  fail <- portable(function(job, threads) {
    if (job == 1) warn_user("Odd job.") else abort_input("Bad job {job}: 100%s.")
  })
  expect_warning(
    expect_refusal(map_jobs(1:3, fail, back_ends()$forked, 2), "Bad job 2: 100%s"),
    class = "cellverdict_warning"
  )
  expect_refusal(map_jobs(1, fail, 4, 2), "`BPPARAM` must be")
})

test_that("a dead worker is reported as that", {
  die <- portable(function(job, threads) if (job == 2) tools::pskill(Sys.getpid(), tools::SIGKILL))
  for (workers in back_ends()) {
    expect_refusal(suppressWarnings(map_jobs(1:2, die, workers, 2)), "A worker died")
  }
})
