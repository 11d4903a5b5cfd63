# Checks of users' numeric matrices, for forests and embeddings.

is_numbers <- function(x) {
  is.numeric(x) || is.logical(x)
}

as_numeric_matrix <- function(x, arg = "x", call = caller_env()) {
  if (is.data.frame(x)) {
    others <- names(x)[!vapply(x, is_numbers, TRUE)]
    if (length(others) > 0) {
      abort_input(c(
        "{.arg {arg}} must hold only numbers, unlike its {cli::qty(others)}column{?s}
         {.val {few(others)}}.",
        i = "Leave such columns out, or code them with {.fn model.matrix}."
      ), call = call)
    }
  }
  if (inherits(x, c("data.frame", "Matrix"))) x <- as.matrix(x)
  if (!is.matrix(x) || !is_numbers(x) || ncol(x) == 0) {
    abort_argument(x, "a numeric matrix with at least one column", arg, call)
  }
  if (!is.double(x)) storage.mode(x) <- "double"
  x
}

check_finite_rows <- function(x, arg = caller_arg(x), call = caller_env()) {
  # The sum is the quick test. It can also overflow, so the rows decide.
  rows <- if (!is.finite(sum(x))) which(rowSums(!is.finite(x)) > 0)
  if (length(rows) > 0) {
    abort_input(c(
      "{.arg {arg}} must not hold NA, NaN or infinite values.",
      x = "{length(rows)} row{?s} {?does/do}: {few(rows)}.",
      i = "Leave those out, or fill them in."
    ), call = call)
  }
}
