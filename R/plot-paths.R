# Lambda falls from left to right, the way that a path is fitted.
scale_lambda <- function() {
  falling <- scales::trans_new(
    "falling", function(x) -log10(x), function(x) 10^-x,
    breaks = scales::log_breaks(), domain = c(1e-300, Inf)
  )
  ggplot2::scale_x_continuous(
    expression(lambda),
    trans = falling,
    guide = ggplot2::guide_axis(check.overlap = TRUE)
  )
}

# Adds the zeros of each feature and class, so that its line spans the whole path.
complete_paths <- function(terms, lambda) {
  line <- row_keys(terms[c("feature", "class")])
  first <- which(!duplicated(line))
  lines <- terms[rep(first, each = length(lambda)), ]
  lines$lambda <- rep(lambda, length(first))
  lines$estimate <- rep(0, nrow(lines))
  at <- (match(line, line[first]) - 1) * length(lambda) + match(terms$lambda, lambda)
  lines$estimate[at] <- terms$estimate
  lines
}

#' @param terms From `path_terms()`, with a column `group` that gives the colour.
#' @noRd
plot_coefficient_paths <- function(terms, lambda) {
  if (nrow(terms) == 0) {
    return(empty_plot("No coefficient enters the path"))
  }
  draw_paths(complete_paths(terms, lambda)) + facet_by("class")
}

draw_paths <- function(lines) {
  mapping <- ggplot2::aes(.data$lambda, .data$estimate, colour = .data$group, group = .data$feature)
  several <- length(unique(lines$lambda)) > 1
  ggplot2::ggplot(lines, mapping) +
    (if (several) ggplot2::geom_line(linewidth = 0.4, alpha = 0.8) else ggplot2::geom_point()) +
    scale_lambda() +
    ggplot2::labs(y = "Coefficient") +
    ggplot2::guides(colour = ggplot2::guide_legend(override.aes = list(linewidth = 2, alpha = 1))) +
    theme_cellverdict()
}
