#' Tables and plots of an assessment
#'
#' `tidy()` gives the metrics. `class_accuracy()` gives the share of each class that each model
#' classifies correctly in each test set; the folds of [split_kfold()] count as one test set.
#'
#' @param x,assessment,object From [assess_classifier()].
#' @param type What to draw:
#' * `"metrics"`: each estimate with its 95% interval.
#' * `"roc"`: ROC curves, one against the rest. Samples are ranked within their test sets, as for
#'   the AUC.
#' * `"calibration"`: how often a class occurs against its predicted probability, in five bins.
#'   Classes are weighted as the models were.
#' * `"confusion"`: true against predicted classes.
#' @param ... Must be empty.
#' @returns `tidy()`: `model`, `metric`, `estimate`, `conf_low`, `conf_high` and, with permutations,
#'   `p_value`. `class_accuracy()`: `model`, `test_set`, `class`, the number of samples `n`, and
#'   `accuracy`. `autoplot()`: a ggplot.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 24, n_genes = 200, seed = 1), "sample", "cell_type")
#' assessment <- assess_classifier(
#'   pb, "condition",
#'   models = list(lasso = model_lasso()), features = feature_spec("cpm"), folds = 3
#' )
#' tidy(assessment)
#' class_accuracy(assessment)
#' autoplot(assessment, "roc")
#' @export
class_accuracy <- function(assessment) {
  check_class(assessment, "cellverdict_assessment", "assess_classifier")
  rows <- assessment$predictions
  keys <- list(rows$class, as_label_factor(rows$test_set), factor(rows$model, unique(rows$model)))
  groups <- unname(split(seq_len(nrow(rows)), lapply(keys, as.integer), drop = TRUE))
  first <- vapply(groups, `[`, 0L, 1)
  tibble::tibble(
    model = rows$model[first],
    test_set = rows$test_set[first],
    class = as.character(rows$class[first]),
    n = vapply(groups, function(at) length(unique(rows$sample[at])), 0L),
    accuracy = vapply(groups, function(at) mean(rows$.pred_class[at] == rows$class[at]), 0)
  )
}

#' @rdname class_accuracy
#' @export
tidy.cellverdict_assessment <- function(x, ...) {
  check_no_dots(...)
  check_format(x)
  x$metrics
}

# A row for each model, and each metric as "estimate (low to high)".
metrics_table <- function(metrics) {
  text <- sprintf("%.2f (%.2f to %.2f)", metrics$estimate, metrics$conf_low, metrics$conf_high)
  text[is.na(metrics$estimate)] <- "-"
  keys <- intersect(c("model", "reference"), names(metrics))
  is_auc <- metrics$metric == "auc"
  table <- c(metrics[is_auc, keys], split(text, factor(metrics$metric, metric_names)))
  if (!is.null(metrics[["p_value"]])) table$auc_p_value <- signif(metrics$p_value[is_auc], 2)
  tibble::new_tibble(table)
}

describe_assessment <- function(x) {
  empty <- x$chosen$model[x$chosen$n_genes == 0]
  empty <- table(empty[!empty %in% c("covariates_only", "composition_only")])
  c(
    sentence("{nrow(x$samples)} samples of {length(unique(x$samples$donor))} donors:
              {describe_classes(x$samples$class)}"),
    paste("Assessed by", describe_split(x$settings$split)),
    if (length(empty) > 0 && x$settings$features$n_genes > 0) {
      sentence("No gene was chosen by {paste(names(empty), 'in', empty)} of
                {length(unique(x$chosen$split))} training set{?s}.")
    },
    if (!all(x$chosen$converged)) "Some fits are not certified as optimal."
  )
}

#' @export
print.cellverdict_assessment <- function(x, ...) {
  check_format(x)
  print_lines(
    "<assessment> of {.val {x$settings$outcome}}, with 95% intervals",
    describe_assessment(x)
  )
  print(as.data.frame(metrics_table(x$metrics)), row.names = FALSE, right = FALSE)
  invisible(x)
}

#' @rdname class_accuracy
#' @exportS3Method ggplot2::autoplot cellverdict_assessment
autoplot.cellverdict_assessment <- function(object, type = "metrics", ...) {
  check_no_dots(...)
  check_format(object)
  check_choice(type, c("metrics", "roc", "calibration", "confusion"))
  switch(type,
    metrics = plot_metrics(object$metrics),
    roc = plot_roc(object),
    calibration = plot_calibration(object),
    confusion = plot_confusion(object$predictions)
  )
}

plot_metrics <- function(metrics) {
  models <- unique(metrics$model)
  titles <- c(
    "Balanced accuracy",
    "AUC",
    "Log loss (less is better)",
    "Brier score (less is better)"
  )
  metrics$metric <- factor(metrics$metric, metric_names, titles)
  metrics$model <- factor(metrics$model, rev(models))
  mapping <- ggplot2::aes(
    .data$estimate, .data$model,
    xmin = .data$conf_low, xmax = .data$conf_high, colour = .data$model
  )
  ggplot2::ggplot(metrics[!is.na(metrics$estimate), ], mapping) +
    ggplot2::geom_pointrange(show.legend = FALSE) +
    ggplot2::facet_wrap("metric", scales = "free_x") +
    scale_groups("Model", models) +
    ggplot2::labs(x = "Held-out estimate, with its 95% interval", y = NULL) +
    theme_cellverdict()
}

# Draws the points that `curve(probability, is_class, rows)` gives for each model and class.
plot_curves <- function(assessment, curve) {
  models <- by_model(assessment$predictions)
  points <- bind_tables(lapply(shown_classes(assessment), function(class) {
    bind_tables(lapply(models, function(rows) {
      probability <- predicted_probabilities(rows)[, match(class, assessment$classes)]
      tibble::tibble(
        model = rows$model[1],
        class = class,
        !!!curve(probability, rows$class == class, rows)
      )
    }))
  }))
  points <- points[is.finite(points$x + points$y), ]
  if (nrow(points) == 0) {
    return(empty_plot("No test set holds two classes"))
  }
  points$model <- factor(points$model, names(models))
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y, colour = .data$model)) +
    ggplot2::geom_abline(colour = "grey70", linetype = "dashed") +
    ggplot2::geom_path(linewidth = 0.8, alpha = 0.8) +
    facet_by("class") +
    ggplot2::coord_equal(xlim = 0:1, ylim = 0:1) +
    scale_groups("Model", names(models)) +
    theme_cellverdict()
}

plot_roc <- function(assessment) {
  roc <- function(probability, is_class, rows) {
    # Each test set's curve counts for as many pairs as it holds.
    sets <- split(seq_along(is_class), list(rows$split, rows$test_set), drop = TRUE)
    x <- seq(0, 1, length.out = 201)
    curves <- lapply(sets, function(at) {
      pairs <- sum(is_class[at]) * sum(!is_class[at])
      if (pairs == 0) {
        return(double(length(x) + 1))
      }
      counts <- rowsum(cbind(!is_class[at], is_class[at]) + 0, -signif(probability[at], 13))
      rates <- apply(rbind(0, counts), 2, function(n) cumsum(n) / sum(n))
      pairs * c(1, stats::approx(rates[, 1], rates[, 2], x, ties = "ordered")$y)
    })
    total <- Reduce(`+`, curves)
    list(x = c(0, x), y = c(0, total[-1]) / total[1])
  }
  plot_curves(assessment, roc) + ggplot2::labs(x = "False positive rate", y = "True positive rate")
}

plot_calibration <- function(assessment) {
  calibration <- function(probability, is_class, rows) {
    balanced <- assessment$settings$class_weights == "balanced"
    weights <- if (balanced) balanced_weights(rows$class) else 1
    sums <- rowsum(weights * cbind(1, probability, is_class), pmin(floor(5 * probability), 4))
    list(x = sums[, 2] / sums[, 1], y = sums[, 3] / sums[, 1])
  }
  plot_curves(assessment, calibration) +
    ggplot2::geom_point() +
    ggplot2::labs(x = "Predicted probability", y = "Observed share")
}

plot_confusion <- function(predictions) {
  model <- factor(predictions$model, unique(predictions$model))
  counts <- table(model, truth = predictions$class, predicted = predictions$.pred_class)
  cells <- as.data.frame(counts, responseName = "n")
  cells$share <- cells$n / pmax(c(rowSums(counts, dims = 2)), 1)
  ggplot2::ggplot(cells, ggplot2::aes(.data$predicted, .data$truth, fill = .data$share)) +
    ggplot2::geom_tile(colour = "white") +
    ggplot2::geom_text(ggplot2::aes(label = .data$n)) +
    ggplot2::facet_wrap("model") +
    ggplot2::scale_fill_gradient("Share of row", low = "#F4F8FB", high = "#56B4E9", limits = 0:1) +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::coord_equal() +
    ggplot2::labs(x = "Predicted class", y = "True class") +
    theme_cellverdict() +
    theme_class_axis(levels(cells$predicted)) +
    ggplot2::theme(panel.grid = ggplot2::element_blank())
}
