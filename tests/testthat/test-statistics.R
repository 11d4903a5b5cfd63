# Each statistic that no end-to-end test pins down, against its textbook form.

test_that("a setting's standard error treats donors as the replicates", {
  values <- withr::with_seed(1, matrix(rexp(24), 12))
  donor <- rep(1:6, 2)
  scores <- score_settings(values, rep(1 / 12, 12), donor)
  by_donor <- rowsum(values, donor) / 2
  expect_equal(scores$score, colMeans(values))
  expect_equal(scores$std_error, apply(by_donor, 2, sd) / sqrt(6))
  expect_identical(choose_setting(c(5, 3.2, 2.5, 2), rep(1, 4), "one_se"), 3L)
})

test_that("with batches, each weighs its classes equally and counts by its precision", {
  class <- factor(c("a", "a", "a", "b", "a", "b", "b", "b", "a"))
  batch <- factor(rep(1:3, c(4, 4, 1)))
  outcome <- new_class_outcome("y", c("a", "b"), "a", TRUE)
  weights <- outcome_weights(outcome, tibble::tibble(class), 1:9, batch)
  expect_equal(weights, c(1, 1, 1, 3, 3, 1, 1, 1, 0) / 12)
})

test_that("the outlier limit is a 99.5% prediction limit", {
  withr::local_seed(1)
  limits <- replicate(2000, upper_limit(rchisq(15, 10)))
  expect_equal(mean(pchisq(limits, 10, lower.tail = FALSE)) / 0.005, 1, tolerance = 0.2)
})

test_that("a study's effect is Hedges' g, with a 95% interval", {
  values <- rbind(c(1, 2, 4, 5, 7, 8, 12))
  classes <- factor(rep(1:2, 3:4))
  units <- new_units(donor_design(describe_comparison(letters[1:7], classes)), 1)
  evidence <- units_evidence(list(counts = values, kind = "log"), list(units), 1, NULL)[[1]]
  t <- t.test(values[4:7], values[1:3], var.equal = TRUE)$statistic
  unbiased <- gamma(5 / 2) / (sqrt(5 / 2) * gamma(2))
  expect_equal(evidence$g[[1]], unname(t) * sqrt(1 / 3 + 1 / 4) * unbiased, tolerance = 0.005)
  effects <- study_effects(at = 1, studies = "a", list(
    g = rbind(1), g_variance = rbind(0.25), features = tibble::tibble(cell_type = "T", gene = "A")
  ))
  expect_equal(c(effects$conf_low, effects$conf_high), c(0.02, 1.98), tolerance = 1e-4)
})

test_that("the stability bound is Shah and Samworth's for unimodal frequencies", {
  expect_equal(stability_factor(0.7, 50), 1 / 0.78)
  expect_equal(stability_factor(0.9, 50), 0.44 / 1.02)
})

test_that("a ranking of cells has three times DeLong's variance over donors", {
  class <- factor(rep(1:2, 100))
  score <- withr::with_seed(1, rnorm(200, as.integer(class) / 2))
  wins <- outer(score[class == 2], score[class == 1], ">")
  delong <- (var(rowMeans(wins)) + var(colMeans(wins))) / 100
  interval <- donor_auc(list(cbind(-score, score)), list(1:200), class, factor(1:200))
  expect_equal(interval[1], mean(wins))
  expect_equal((interval[3] - interval[1]) / (1.972 * sqrt(3 * delong)), 1, tolerance = 0.01)
})

test_that("several classes get the mean of their AUCs against the rest, and half the squares", {
  p <- withr::with_seed(1, proportions(matrix(rexp(60), 20), 1))
  class <- factor(rep_len(1:3, 20))
  against_rest <- vapply(1:3, FUN.VALUE = 0, function(k) {
    mean(outer(p[class == k, k], p[class != k, k], ">"))
  })
  expect_equal(class_auc(p, class), mean(against_rest))
  expect_equal(sample_brier(rbind(c(0.5, 0.3, 0.2)), class[1]), (0.25 + 0.09 + 0.04) / 2)
})

test_that("a difference between models has the interval of a paired t test", {
  withr::local_seed(1)
  class <- factor(rep(c("a", "b"), 100))
  own <- matrix(runif(400, 0.3, 0.9), 200)
  predictions <- bind_tables(lapply(1:2, function(model) {
    p <- ifelse(class == "b", own[, model], 1 - own[, model])
    tibble::tibble(
      model = letters[model], split = "s", test_set = "t", donor = as.character(1:200), class,
      class_columns(cbind(1 - p, p), c("a", "b"))
    )
  }))
  scored <- score_predictions(predictions, new_class_outcome("y", c("a", "b"), "a", TRUE))
  row <- scored$differences[scored$differences$metric == "log_loss", ]
  expected <- t.test(-log(own[, 1]), -log(own[, 2]), paired = TRUE)
  expect_equal(row$estimate, unname(expected$estimate))
  expect_equal(row$conf_high - row$conf_low, diff(expected$conf.int), tolerance = 0.07)
})

test_that("a smoothed tail follows a power law beyond the permutations", {
  statistics <- c(1e4, 1 / ppoints(999))
  shares <- smoothed_tail_shares(statistics)
  expect_equal(log10(shares[1]), -4, tolerance = 0.1)
  expect_equal(shares[501], 0.5, tolerance = 0.01)
  expect_equal(tail_shares(c(2, 1, 2, 3)), c(3, 4, 3, 1) / 4)
})

test_that("a blend's weights and slope equal a plain-R version", {
  withr::local_seed(1)
  y <- rep(c(-1, 1), 20)
  scores <- cbind(0, outer(y, c(0.5, 0.8, 0.7, 0.6, 0.3, 0.2, 0.4)) + rnorm(280))
  shares <- function(scores, prior) {
    r <- colSums(scores * y) / sqrt(colSums(scores^2) * 40)
    proportions(prior * exp(40 * pmax(r, 0)^2 / 5))
  }
  unit <- function(x) x / rep(sqrt(colMeans(x^2)), each = 40)
  types <- shares(cbind(scores[, 3:5] %*% c(2, 2, 1), scores[, 6:8] %*% c(2, 2, 1)), 1)
  kinds <- unit(cbind(types[1] * scores[, 3:5] + types[2] * scores[, 6:8], scores[, 2]))
  average <- c(unit(kinds %*% shares(kinds, c(2, 2, 1, 0.5))))
  penalised <- function(slope) slope^2 / 80 - mean(plogis(2 * slope * y * average, log.p = TRUE))
  evidence <- 40 * mean(average * y)^2
  slope <- optimize(penalised, c(0, 10), tol = 1e-9)$minimum * evidence / (evidence + 3)
  outcome <- new_class_outcome("y", c("a", "b"), "a", TRUE)
  blended <- combine_settings(
    model_blend(), array(c(-scores, scores), c(40, 8, 2)), outcome,
    tibble::tibble(class = factor(y)), rep(1 / 40, 40), 1:40, NULL
  )
  expect_equal(blended$links[, 1, 2], slope * average, tolerance = 1e-5)
})
