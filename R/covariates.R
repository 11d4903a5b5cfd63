# Sample-level covariates as numeric columns, encoded on the training samples and then frozen.

#' The named columns of the samples, each as numbers or a factor
#' @param x A pseudobulk, or the result of `describe_samples()`.
#' @param rows The samples that must have values.
#' @noRd
sample_variables <- function(x, names, rows, arg, call) {
  if (length(names) == 0) {
    return(set_names(list(), character()))
  }
  check_columns(names, c(names(x$samples), names(x$varying)), TRUE, arg = arg, call = call)
  lapply(set_names(unique(names)), function(name) {
    values <- sample_column(x$samples, x$varying, name, arg, call)
    unknown <- x$samples$sample[rows & (is.na(values) | values %in% c(Inf, -Inf))]
    if (length(unknown) > 0) {
      abort_input(c(
        "Column {.val {name}} of {.arg {arg}} must be known for every sample.",
        x = "It is NA or infinite in {length(unknown)} sample{?s}: {.val {few(unknown)}}.",
        i = "Fill it in, or leave those samples or the column out."
      ), call = call)
    }
    if (is.numeric(values)) values else as_label_factor(values)
  })
}

# The covariates as a table, whose factors have only the levels of the `rows`.
covariate_table <- function(x, covariates, call = caller_env(), rows = TRUE) {
  columns <- lapply(sample_variables(x, covariates, rows, "covariates", call), function(values) {
    if (is.factor(values)) as_label_factor(replace(values, !rows, NA)) else values
  })
  tibble::new_tibble(columns, nrow = nrow(x$samples))
}

# For each covariate, its `levels`, or its `center` and `scale`.
learn_covariates <- function(table) {
  lapply(table, function(values) {
    if (is.factor(values)) {
      return(list(levels = levels(values)))
    }
    spread <- stats::sd(values)
    list(center = mean(values), scale = if (isTRUE(spread > 0)) spread else 1)
  })
}

# Numbers are standardised, and each level but the first gets an indicator.
encode_covariates <- function(learned, table, call = caller_env()) {
  blocks <- Map(learned, names(learned), f = function(encoding, name) {
    values <- table[[name]]
    if (is.null(encoding$levels)) {
      if (!is.numeric(values)) {
        abort_input("Covariate {.val {name}} must be numeric, as it was in training.", call = call)
      }
      return(matrix((values - encoding$center) / encoding$scale, dimnames = list(NULL, name)))
    }
    unseen <- setdiff(as_labels(values), c(encoding$levels, NA))
    if (length(unseen) > 0) {
      abort_input(c(
        "Covariate {.val {name}} has {length(unseen)} level{?s} unseen in training:
         {.val {few(unseen)}}.",
        i = "The model knows {.val {few(encoding$levels)}}. Recode them, or refit with such
             samples."
      ), call = call)
    }
    others <- encoding$levels[-1]
    indicators <- outer(as_labels(values), others, "==") + 0
    `colnames<-`(indicators, paste0(name, ": ", others, recycle0 = TRUE))
  })
  do.call(cbind, c(list(matrix(0, nrow(table), 0)), unname(blocks)))
}
