#' Plot a classifier
#'
#' @param object From [fit_classifier()].
#' @param type What to draw:
#' * `"paths"`: each coefficient along the path, coloured by cell type, with the chosen lambda
#'   marked. With two classes, only the positive one's.
#' * `"tuning"`: the held-out score over the grid, with the chosen setting and its standard error.
#' * `"signature"`: the largest terms of the chosen model. This is a forest's default.
#' @param n_terms The number of terms in the signature plot.
#' @param ... Must be empty.
#' @returns A ggplot.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 24, n_genes = 200, seed = 1), "sample", "cell_type")
#' fit <- fit_classifier(pb, "condition", folds = 4)
#' autoplot(fit)
#' autoplot(fit, "tuning")
#' @exportS3Method ggplot2::autoplot cellverdict_fit
autoplot.cellverdict_fit <- function(object, type = NULL, ..., n_terms = 25) {
  check_no_dots(...)
  check_format(object)
  type <- type %||% if (is.null(object$forest)) "paths" else "signature"
  check_choice(type, c("paths", "tuning", "signature"))
  check_count(n_terms)
  switch(type,
    paths = plot_fit_paths(set_names(list(object), object$model$name), threshold = 0),
    tuning = plot_tuning(object),
    signature = plot_signature(object, n_terms)
  )
}

shown_classes <- function(fit) {
  if (length(fit$classes) == 2) fit$classes[2] else fit$classes
}

# Lines beyond this many in a panel only hide the others, and slow the plot.
most_lines <- 1000

path_lines <- function(fit, threshold, call) {
  terms <- path_table(fit, "...", call)
  terms <- terms[terms$class %in% shown_classes(fit) & terms$kind != "covariate", ]
  by_size <- terms$feature[order(-abs(terms$estimate))][seq_len(sum(
    abs(terms$estimate) >= threshold
  ))]
  terms <- terms[terms$feature %in% utils::head(unique(by_size), most_lines), ]
  terms$group <- terms$cell_type
  complete_paths(terms, solution_values(fit$path$solutions, "lambda"))
}

plot_fit_paths <- function(fits, threshold, call = caller_env()) {
  lines <- stack_named(lapply(fits, path_lines, threshold, call), "model")
  if (nrow(lines) == 0) {
    return(empty_plot("No coefficient enters the path"))
  }
  chosen <- stack_named(lapply(fits, glance), "model")
  draw_paths(lines) +
    ggplot2::geom_vline(ggplot2::aes(xintercept = .data$lambda), chosen, linetype = "dashed") +
    ggplot2::facet_grid(class ~ model, scales = "free_x", labeller = ggplot2::label_wrap_gen(20)) +
    scale_cell_types(unlist(lapply(fits, cohort_cell_types))) +
    ggplot2::labs(y = "Standardised coefficient", caption = "Dashed: the chosen lambda")
}

cohort_cell_types <- function(x) {
  if (inherits(x, "cellverdict_fit")) x$features$cell_types$cell_type else attr(x, "cell_types")
}

plot_tuning <- function(fit) {
  grid <- fit$tuning
  forest <- !is.null(fit$forest)
  grid$x <- if (forest) grid$mtry else grid$lambda
  guide <- if (forest) "none" else "legend"
  grid$line <- factor(if (forest) "forest" else grid$alpha)
  grid$normalization[is.na(grid$normalization)] <- "no expression"
  chosen <- ggplot2::aes(ymin = .data$score - .data$std_error, ymax = .data$score + .data$std_error)
  ggplot2::ggplot(grid, ggplot2::aes(.data$x, .data$score, colour = .data$line)) +
    (if (length(unique(grid$x)) > 3) ggplot2::geom_line() else ggplot2::geom_point()) +
    ggplot2::geom_pointrange(chosen, grid[grid$chosen, ], colour = "black") +
    ggplot2::facet_wrap("normalization") +
    (if (forest) ggplot2::scale_x_log10("mtry") else scale_lambda()) +
    ggplot2::scale_colour_viridis_d(expression(alpha), end = 0.9, guide = guide) +
    ggplot2::labs(
      y = paste("Held-out", sub("_", " ", fit$settings$metric)),
      caption = "Black: the chosen setting, with its standard error"
    ) +
    theme_cellverdict()
}

plot_signature <- function(fit, n_terms) {
  terms <- tidy(fit)
  forest <- !is.null(fit$forest)
  terms$size <- if (forest) terms$importance else terms$estimate
  if (forest) terms$class <- rep(fit$model$name, nrow(terms))
  terms <- terms[terms$kind != "covariate" & (forest | terms$class %in% shown_classes(fit)), ]
  if (nrow(terms) == 0) {
    return(empty_plot("No signal was found"))
  }
  label <- term_labels(terms$term, terms$cell_type)
  terms$label <- factor(label, rev(utils::head(unique(label), n_terms)))
  mapping <- ggplot2::aes(.data$size, .data$label, fill = .data$cell_type)
  ggplot2::ggplot(terms[!is.na(terms$label), ], mapping) +
    ggplot2::geom_col() +
    facet_by("class", nrow = 1, width = 14) +
    ggplot2::scale_x_continuous(guide = ggplot2::guide_axis(check.overlap = TRUE)) +
    scale_named_cell_types(cohort_cell_types(fit)) +
    ggplot2::labs(x = if (forest) "Gini importance" else "Standardised coefficient", y = NULL) +
    theme_cellverdict()
}
