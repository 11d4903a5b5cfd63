# Three classes that follow the first three of `p` columns, ever more weakly.
graded <- function(n, p = 10) {
  x <- matrix(rnorm(n * p), n, dimnames = list(NULL, paste0("gene-", seq_len(p))))
  signal <- drop(x[, 1:3] %*% c(3, 2, 1)) + rnorm(n)
  list(x = x, y = cut(signal, c(-Inf, -2, 2, Inf), c("low", "mid", "high")))
}

# The fixture's trees, renumbered so that siblings are adjacent.
fixture_forest <- function(nodes) {
  trees <- lapply(split(nodes, nodes$tree), function(tree) {
    splits <- tree[tree$left >= 0, ]
    tree <- tree[match(c(0, rbind(splits$left, splits$right)), tree$node), ]
    tree$left <- match(ifelse(tree$left < 0, tree$node, tree$left), tree$node) - 1L
    tree
  })
  all <- do.call(rbind, trees)
  shares <- t(all[startsWith(names(all), "value")])
  new_result(list(classes = rownames(shares), trees = list(
    n_features = 6L, n_classes = nrow(shares), size = unname(vapply(trees, nrow, 0L)),
    feature = pmax(all$feature, 0L), left = all$left, threshold = all$threshold,
    cover = as.double(all$cover), shares = c(shares)
  )), "cellverdict_forest")
}

test_that("accuracy, out-of-bag error and both importances agree with ranger's", {
  skip_if_not_installed("ranger")
  set.seed(1)
  for (n in c(200, 1500)) {
    train <- graded(n)
    test <- graded(2000)
    for (measure in c("gini", "permutation")) {
      ours <- forest_fit(train$x, train$y, trees = 300, importance = measure)
      peer <- ranger::ranger(
        x = train$x, y = train$y, num.trees = 300, num.threads = 2,
        importance = if (measure == "gini") "impurity" else measure
      )
      expect_equal(tidy(ours)$importance, unname(peer$variable.importance), tolerance = 0.1)
      expect_equal(order(-tidy(ours)$importance)[1:2], order(-peer$variable.importance)[1:2])
    }
    accuracy <- mean(max.col(predict(ours, test$x), "first") == as.integer(test$y))
    expect_lt(abs(accuracy - mean(predict(peer, test$x)$predictions == test$y)), 0.02)
    expect_lt(abs(ours$oob_error - peer$prediction.error), 0.04)
  }
})

test_that("labels that mean nothing give chance", {
  set.seed(2)
  forest <- forest_fit(matrix(rnorm(20000), 1000), rep(0:1, 500), trees = 100)
  expect_lt(abs(forest$oob_error - 0.5), 0.05)
})

test_that("SHAP values equal those of the shap package", {
  for (case in c("shap_binary", "shap_3class")) {
    forest <- fixture_forest(cell_fixture(paste0(case, "_nodes")))
    rows <- cell_fixture(paste0(case, "_rows"))
    expected <- cell_fixture(paste0(case, "_values"))
    expected <- expected[order(expected$class, expected$row), ]
    shap <- forest_shap(forest, rows)
    expect_lt(max(abs(c(aperm(shap, c(1, 3, 2))) - unlist(expected[paste0("phi", 0:5)]))), 1e-12)
    expect_lt(max(abs(attr(shap, "base")[expected$class + 1] - expected$base)), 1e-12)
    expect_lt(max(abs(predict(forest, rows) - expected$prob)), 1e-12)
  }
})

test_that("SHAP values add up for deep trees, wide data and trees with no split", {
  set.seed(3)
  for (data in list(graded(3000, 40), graded(30, 2000), list(x = matrix(1, 6), y = 1:6 %% 2))) {
    forest <- forest_fit(data$x, data$y, trees = 5)
    shap <- forest_shap(forest, data$x[1:5, , drop = FALSE])
    total <- sweep(apply(shap, c(1, 3), sum), 2, attr(shap, "base"), "+")
    expect_equal(total, predict(forest, data$x[1:5, , drop = FALSE]), tolerance = 1e-12)
  }
})

test_that("the seed decides the forest, and threads do not", {
  data <- withr::with_seed(4, graded(400))
  fit <- function(seed, threads) {
    set.seed(seed)
    forest_fit(data$x, data$y, trees = 40, importance = "permutation", threads = threads)
  }
  expect_identical(fit(1, 1), fit(1, 3))
  expect_false(identical(fit(1, 1)$trees, fit(2, 1)$trees))
})

test_that("weights, leaf size and depth are obeyed", {
  set.seed(5)
  data <- graded(300)
  without <- forest_fit(data$x, data$y, trees = 20, weights = as.numeric(data$y != "mid"))
  expect_equal(max(predict(without, data$x)[, "mid"]), 0)
  stumps <- forest_fit(data$x, data$y, max_depth = 1, weights = 1 / c(table(data$y))[data$y]^2)
  expect_equal(max(stumps$trees$size), 3)
  expected <- proportions(1 / c(table(data$y)))
  expect_equal(attr(forest_shap(stumps, data$x), "base"), expected, tolerance = 0.02)
  expect_equal(min(forest_fit(data$x, data$y, trees = 50, min_leaf = 17)$trees$cover), 17)
})

test_that("columns and classes go by name", {
  set.seed(6)
  data <- graded(100)
  forest <- forest_fit(data$x, factor(data$y, c("high", "unused", "mid", "low")), trees = 50)
  predicted <- predict(forest, data$x)
  expect_equal(colnames(predicted), c("high", "mid", "low"))
  expect_equal(colnames(predicted)[max.col(predicted)], as.character(data$y))
  reordered <- data.frame(id = "a", data$x[, 10:1], check.names = FALSE)
  expect_equal(predict(forest, reordered), predicted)
  expect_equal(dim(predict(forest, data$x[0, ])), c(0, 3))
  expect_equal(range(tidy(forest)$scaled), c(0, 100))
  expect_output(print(forest), "50 trees on 100 rows")
  expect_refusal(predict(forest, data$x[, -2]), "gene-2")
  expect_refusal(predict(forest, unname(data$x[, -2])), "10 columns, not 9")
  forest$trees$left[1] <- 1000000L
  expect_refusal(predict(forest, data$x), "damaged")
})

test_that("bad input is refused", {
  x <- as.matrix(iris[1:4])
  expect_refusal(forest_fit(replace(x, 7, NA), iris$Species), "1 row does: 7")
  expect_refusal(forest_fit(iris, iris$Species), "Species")
  expect_refusal(forest_fit(x, iris$Species[-1]), "150 classes")
  expect_refusal(forest_fit(x, iris$Sepal.Length), "labels or whole numbers")
  expect_refusal(forest_fit(x, rep("a", 150)), "1 value")
  expect_refusal(forest_fit(x, iris$Species, weights = rep(0, 150)), "all be zero")
  expect_refusal(forest_fit(x, iris$Species, mtry = 5), "from 1 to 4")
  expect_refusal(forest_fit(x, iris$Species, tree = 5), "trees")
})
