#' Choose a model and its grid
#'
#' `model_sgl()` is the multinomial sparse group lasso with a group for each cell type, whose
#' objective is in [msgl_fit()]. `model_lasso()` is the same at `alpha = 1`. `model_forest()` is the
#' random forest of [forest_fit()].
#'
#' @param alpha The values to tune over, from 0 (whole cell types enter) to 1 (single genes do).
#' @param lambda The values to tune over. By default there are 20, log-spaced from the least value
#'   that gives an empty model down to 0.03 of it; each fold finds that first value for itself.
#' @param group_weights The weight of a cell type with `p` features: `"msgl"` is `sqrt(K * p)` for
#'   `K` classes, and `"sqrt_size"` is `sqrt(p)`.
#' @param mtry The numbers of features tried at a split, to tune over. By default 20, 50, 100, 200
#'   and the square root of the number of features.
#' @param trees The number of trees.
#' @returns A list of class `cellverdict_model`, for [fit_classifier()] and [assess_classifier()].
#' @examples
#' model_sgl()
#' model_lasso(lambda = exp(seq(log(0.2), log(0.01), length.out = 20)))
#' model_forest(mtry = 50, trees = 200)
#' @export
model_sgl <- function(alpha = c(0.95, 0.96, 0.97, 0.98, 0.99, 1), lambda = NULL,
                      group_weights = "msgl") {
  check_numbers(alpha, 0, 1)
  check_choice(group_weights, c("msgl", "sqrt_size"))
  new_sgl_model("sparse group lasso", unique(alpha), lambda, group_weights)
}

#' @rdname model_sgl
#' @export
model_lasso <- function(lambda = NULL) {
  new_sgl_model("lasso", 1, lambda, "msgl")
}

new_sgl_model <- function(name, alpha, lambda, group_weights, call = caller_env()) {
  check_numbers(lambda, min = 0, allow_null = TRUE, call = call)
  if (!is.null(lambda)) {
    lambda <- sort(unique(as.double(lambda)), decreasing = TRUE)
    check_lambda_sequence(lambda, call = call)
  }
  fields <- list(
    kind = "sgl",
    name = name,
    alpha = alpha,
    lambda = lambda,
    group_weights = group_weights
  )
  structure(fields, class = "cellverdict_model")
}

#' @rdname model_sgl
#' @export
model_forest <- function(mtry = NULL, trees = 500) {
  check_numbers(mtry, 1, .Machine$integer.max, whole = TRUE, allow_null = TRUE)
  check_count(trees, max = 1e6)
  fields <- list(kind = "forest", name = "random forest", mtry = unique(mtry), trees = trees)
  structure(fields, class = "cellverdict_model")
}

#' @export
print.cellverdict_model <- function(x, ...) {
  print_lines("<model> {x$name}", if (x$kind == "forest") {
    "{x$trees} tree{?s}; mtry {x$mtry %||% c(20, 50, 100, 200, 'sqrt(p)')}"
  } else {
    "alpha {x$alpha}; lambda
     {if (is.null(x$lambda)) 'from the data' else few(signif(x$lambda, 3), 5)}"
  })
  invisible(x)
}

default_fractions <- function() log_spaced(1, 0.03, 20)

#' What Rust fits for a model: one run for each `alpha` or `mtry`
#' @param most_features Values of `mtry` from this one on are all the same.
#' @noRd
model_runs <- function(model, most_features) {
  if (model$kind == "forest") {
    mtry <- unique(pmin(model$mtry %||% c(20, 50, 100, 200, 0), max(most_features, 1)))
    return(lapply(mtry, function(mtry) list(forest = list(mtry = mtry, trees = model$trees))))
  }
  lambda <- if (is.null(model$lambda)) {
    list(fractions = default_fractions())
  } else {
    list(values = model$lambda)
  }
  lapply(as.double(model$alpha), function(alpha) {
    weigh_classes <- alpha == 1 || model$group_weights == "msgl"
    list(sgl = list(alpha = alpha, weigh_classes = weigh_classes, lambda = lambda))
  })
}

model_functions <- c("model_sgl", "model_lasso", "model_forest")
