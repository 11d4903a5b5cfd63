# A panel's summaries and plots.

#' @export
tidy.cellverdict_panel <- function(x, ...) {
  check_no_dots(...)
  x <- as_current(x)
  x$genes
}

#' @export
glance.cellverdict_panel <- function(x, ...) {
  check_no_dots(...)
  x <- as_current(x)
  scores <- c("accuracy", "sensitivity", "specificity", "auc", "accuracy_with_controls")
  tibble::tibble(
    n_genes = nrow(x$genes), n_reference_genes = nrow(x$reference_genes),
    n_studies = if (!is_shared(x)) if (is_from_one_cohort(x)) 1L else nrow(x$validation),
    !!!lapply(x$validation[intersect(scores, names(x$validation))], mean)
  )
}

# Cell types are named only where there is a choice of them.
member_names <- function(table, panel) {
  if (nrow(panel$cell_types) == 1) table$gene else sprintf("%s (%s)", table$gene, table$cell_type)
}

two_digits <- function(value) sprintf("%.2f", value)

#' @export
print.cellverdict_panel <- function(x, ...) {
  print_lines(
    "<gene panel> {nrow(x$genes)} gene{?s} for {.val {x$classes[2]}} (positive) against
     {.val {x$classes[1]}}, from
     {if (is_from_one_cohort(x)) 'one cohort' else paste(nrow(x$validation), 'studies')}",
    describe_panel_genes(x),
    "Held-out {test_set_words(x)$several}: mean AUC {two_digits(mean(x$validation$auc))} (lowest
     {two_digits(min(x$validation$auc))}); accuracy {two_digits(mean(x$validation$accuracy))} with
     frozen scaling, {two_digits(mean(x$validation$accuracy_with_controls))} with controls",
    if (!is_from_one_cohort(x) && !any(x$ranking$replicated, na.rm = TRUE)) {
      "No candidate replicates beyond its best study."
    },
    describe_cut_off(x$outcome)
  )
  invisible(x)
}

describe_panel_genes <- function(panel) {
  if (nrow(panel$genes) == 0) {
    return("The panel is empty, and predicts chance.")
  }
  c(
    sentence("Genes: {few(member_names(panel$genes, panel), 20)}"),
    sentence("Reference genes: {few(member_names(panel$reference_genes, panel), 20)}")
  )
}

#' @rdname find_panel
#' @param object The result of `find_panel()`.
#' @param type `"size"` draws the held-out AUC against the panel's size, and `"effects"` each panel
#'   gene's effect in each study.
#' @exportS3Method ggplot2::autoplot cellverdict_panel
autoplot.cellverdict_panel <- function(object, type = "size", ...) {
  check_no_dots(...)
  object <- as_current(object)
  check_not_shared(object, "This plot", current_env())
  check_choice(type, c("size", "effects"))
  if (type == "size") plot_panel_sizes(object) else plot_panel_effects(object)
}

plot_panel_sizes <- function(panel) {
  curve <- panel$curve
  means <- stats::aggregate(auc ~ size, curve, mean)
  joined <- nrow(means) > 1
  words <- test_set_words(panel)
  ggplot2::ggplot(curve, ggplot2::aes(.data$size, .data$auc)) +
    ggplot2::geom_hline(yintercept = 0.5, colour = "grey70") +
    ggplot2::geom_vline(xintercept = nrow(panel$genes), linetype = "dashed", colour = "grey50") +
    (if (joined) ggplot2::geom_line(ggplot2::aes(colour = .data$study), alpha = 0.6)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$study), size = 1.2) +
    (if (joined) ggplot2::geom_line(data = means, linewidth = 1)) +
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits, 8)))) +
    scale_groups(paste("Held-out", words$one), panel$validation$study) +
    ggplot2::labs(
      title = "Panel size against performance",
      subtitle = "Black: the mean. Dashed: size of the final panel.",
      x = "Most genes in the panel", y = paste("AUC in the held-out", words$one)
    ) +
    theme_cellverdict()
}

plot_panel_effects <- function(panel) {
  effects <- panel$effects
  if (nrow(effects) == 0) {
    return(empty_plot("The panel is empty"))
  }
  effects$member <- factor(member_names(effects, panel), rev(member_names(panel$genes, panel)))
  ggplot2::ggplot(effects, ggplot2::aes(.data$hedges_g, .data$member, colour = .data$study)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey50") +
    ggplot2::geom_pointrange(
      ggplot2::aes(xmin = .data$conf_low, xmax = .data$conf_high),
      position = ggplot2::position_dodge(0.6), size = 0.25
    ) +
    scale_groups("Study", unique(effects$study)) +
    ggplot2::labs(
      title = paste(panel$classes[2], "against", panel$classes[1]),
      x = "Hedges' g, with 95% interval", y = NULL
    ) +
    theme_cellverdict()
}
