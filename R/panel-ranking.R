# The ranking of features that any set of studies gives.

# Within-class variances of log2 values count as at least this. A lower floor puts flat genes first,
# whose small fold changes seldom survive a change of study.
least_heterogeneity <- 0.5

# The evidence of some `studies` on the features that each of them expresses.
subset_evidence <- function(evidence, studies, call) {
  kept <- rowSums(!evidence$expressed[, studies, drop = FALSE]) == 0
  # One gene is needed as the reference of another.
  type <- evidence$features$type
  kept <- kept & tabulate(type[kept], max(type))[type] > 1
  if (!any(kept)) {
    abort_input(c(
      "Fewer than two genes are expressed in every study.",
      i = "A gene must vary and, for counts, reach {least_panel_count} in half of the smaller
           class."
    ), call = call)
  }
  statistics <- lapply(Filter(is.matrix, evidence), function(x) x[kept, studies, drop = FALSE])
  c(statistics, list(features = evidence$features[kept, ]))
}

# DerSimonian and Laird's random-effects model, for each row.
meta_analyse <- function(g, variance) {
  weight <- 1 / variance
  total <- rowSums(weight)
  q <- rowSums(weight * (g - rowSums(weight * g) / total)^2)
  excess <- if (ncol(g) > 1) pmax(q - (ncol(g) - 1), 0) else 0
  between <- ifelse(excess > 0, excess / (total - rowSums(weight^2) / total), 0)
  weight <- 1 / (variance + between)
  effect <- rowSums(weight * g) / rowSums(weight)
  list(
    effect = effect, z = effect * sqrt(rowSums(weight)),
    i_squared = ifelse(excess > 0, excess / q, 0)
  )
}

# The features, best first, with their position `at` in the evidence.
rank_features <- function(evidence, method) {
  meta <- meta_analyse(evidence$g, evidence$g_variance)
  table <- tibble::tibble(
    evidence$features,
    at = seq_along(meta$z),
    n_significant = as.integer(rowSums(evidence$significant)),
    consistent = abs(rowSums(evidence$direction)) == ncol(evidence$direction),
    heterogeneity = rowSums(evidence$within * evidence$freedom) / rowSums(evidence$freedom),
    hedges_g = meta$effect, z = meta$z, i_squared = meta$i_squared
  )
  table$score <- switch(method,
    meta = abs(table$z),
    table$n_significant * table$consistent / pmax(table$heterogeneity, least_heterogeneity)
  )
  table[order(-table$score, -abs(table$z), table$name_order), ]
}

#' How the `top` features fare beyond their best study
#' @returns Whether each is `contradicted`, by significant changes both ways, and whether it is
#'   `replicated`: not so, and found by the other studies' Stouffer z at a false discovery rate
#'   of 5%.
#' @noRd
check_replication <- function(evidence, top) {
  part <- function(name) evidence[[name]][top$at, , drop = FALSE]
  calls <- part("direction") * part("significant")
  contradicted <- rowSums(calls > 0) > 0 & rowSums(calls < 0) > 0
  z <- part("z") * sign(top$z)
  weight <- sqrt(part("freedom"))
  if (ncol(z) > 1) weight[cbind(seq_len(nrow(z)), max.col(z, "first"))] <- 0
  p_value <- stats::pnorm(rowSums(weight * z) / sqrt(rowSums(weight^2)), lower.tail = FALSE)
  list(
    contradicted = contradicted, replicated = !contradicted & stats::p.adjust(p_value, "BH") < 0.05
  )
}

#' Reference genes for each cell type: well expressed, unrelated to the class, and steady within
#' and between studies
#' @param wanted Their number, or their names.
#' @noRd
choose_references <- function(evidence, ranking, wanted, call) {
  bind_tables(lapply(split(ranking, ranking$type), function(genes) {
    if (is.character(wanted)) {
      return(named_references(genes, wanted, call))
    }
    part <- function(name) evidence[[name]][genes$at, , drop = FALSE]
    level <- rowMeans(part("level"))
    offsets <- part("level") - level
    offsets <- offsets - rep(apply(offsets, 2, stats::median), each = nrow(offsets))
    best <- order(
      rowSums(!part("detected")) > 0, abs(genes$z) > 2, level < stats::median(level),
      rowMeans(part("spread") + offsets^2), genes$name_order
    )
    genes[utils::head(best, min(wanted, max(1, nrow(genes) %/% 4))), ]
  }))
}

named_references <- function(genes, wanted, call) {
  absent <- setdiff(wanted, genes$gene)
  if (length(absent) > 0 || all(genes$gene %in% wanted)) {
    abort_input(c(
      "{.arg reference_genes} must be some, not all, of the genes that every study expresses.",
      x = if (length(absent) > 0) {
        "In {.val {genes$cell_type[1]}}, {.val {few(absent)}} {?is/are} not."
      }
    ), call = call)
  }
  genes[genes$gene %in% wanted, ]
}
