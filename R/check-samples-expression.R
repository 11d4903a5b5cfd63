# Samples that their expression alone singles out: outliers, copies and thin profiles.

#' How the usable profiles of each cell type relate, on some of their better expressed genes
#' @returns For each type with three or more: their `rows` among the samples, their log `depth`,
#'   the `products` of their centred log values, and the number of `genes`.
#' @noRd
compare_profiles <- function(pb, profiles, depth, threads) {
  most <- max(4000, 30000 %/% length(profiles$cell_types))
  genes <- order_labels(pb$genes$gene)[evenly(nrow(pb$counts), most)]
  types <- set_names(seq_along(profiles$cell_types), profiles$cell_types)
  compared <- lapply(types, function(type) {
    rows <- which(profiles$layout[, type] >= 0)
    values <- pb$counts[genes, profiles$layout[rows, type] + 1, drop = FALSE]
    if (anyNA(values)) values <- values[!is.na(rowSums(values)), , drop = FALSE]
    if (!is_logged(pb)) values <- log_expressed(values)
    kept <- is.finite(colSums(values))
    if (sum(kept) < 3 || nrow(values) < 10) {
      return(NULL)
    }
    if (!all(kept)) values <- values[, kept]
    level <- rowMeans(values)
    values <- values - level
    # Depth bends all of a profile's values by their level, which makes shallow profiles alike.
    trend <- qr(outer(rank(level) / length(level), 0:3, "^"))
    along <- function(x) engine(rs_project_columns, values, x, FALSE, NULL, threads = threads)
    list(
      rows = rows[kept], depth = log(depth[rows[kept], type]), genes = nrow(values),
      products = along(values) - tcrossprod(along(qr.Q(trend)[, seq_len(trend$rank), drop = FALSE]))
    )
  })
  Filter(Negate(is.null), compared)
}

robust_z <- function(x, least_spread) {
  (x - stats::median(x)) / max(stats::mad(x), least_spread)
}

#' How far each profile is from its neighbours, as the log of a ratio to the usual distance
#'
#' Neighbours, not the centre, so that a class or a batch is not outlying for being small.
#' @noRd
isolation <- function(type) {
  lengths <- diag(type$products)
  squared <- outer(lengths, lengths, "+") - 2 * type$products
  rank <- if (length(lengths) < 12) 3 else 4
  nearest <- apply(squared, 2, function(to) sort.int(to, partial = rank)[rank])
  far <- log(pmax(nearest, 1e-8)) / 2
  far <- far - depth_trend(far, type$depth)
  far - stats::median(far)
}

# The part of log distances that is the noise of shallow profiles. Tukey's line resists outliers.
depth_trend <- function(distance, depth) {
  if (anyNA(depth) || stats::IQR(depth) == 0) {
    return(0)
  }
  slope <- stats::coef(stats::line(depth, distance))[[2]]
  min(slope, 0, na.rm = TRUE) * (depth - stats::median(depth))
}

find_outliers <- function(compared, n) {
  far <- z <- matrix(NA_real_, n, length(compared), dimnames = list(NULL, names(compared)))
  for (i in seq_along(compared)) {
    rows <- compared[[i]]$rows
    far[rows, i] <- isolation(compared[[i]])
    z[rows, i] <- robust_z(far[rows, i], 0.08)
  }
  stands_out <- z > 5
  # Among many cell types, one that stands out a little is to be expected.
  rows <- which(rowMeans(stands_out, na.rm = TRUE) >= 1 / 3 | rowSums(z > 8, na.rm = TRUE) > 0)
  new_findings(rows, "outlier", lapply(rows, function(row) {
    types <- colnames(far)[which(stands_out[row, ])]
    paste0(
      round(exp(max(far[row, types])), 1), " times as far from its neighbours as is usual",
      if (ncol(far) > 1) cli::format_inline(", in {few(types, 4)}"), "."
    )
  }))
}

#' Samples x samples: the correlation of two samples that all the others leave unexplained
#'
#' A class or a batch is shared with many, and so drops out. What a thinned or resequenced library
#' shares with its source does not. Cell types are averaged.
#' @noRd
private_similarity <- function(compared, n) {
  sums <- weights <- matrix(0, n, n)
  for (type in compared) {
    size <- sqrt(pmax(diag(type$products), 1e-12))
    # Centred values add up to 0, which is no likeness.
    correlations <- type$products / tcrossprod(size) + tcrossprod(size) / mean(size^2)
    ridge <- 0.01 + length(size) / type$genes / 10
    partial <- -stats::cov2cor(chol2inv(chol(correlations + diag(ridge, length(size)))))
    weight <- type$genes * length(size)
    sums[type$rows, type$rows] <- sums[type$rows, type$rows] + weight * partial
    weights[type$rows, type$rows] <- weights[type$rows, type$rows] + weight
  }
  similarity <- sums / weights
  similarity[weights == 0] <- 0
  diag(similarity) <- 0
  similarity
}

#' @param compared The types with enough profiles.
#' @noRd
find_copies <- function(pb, compared) {
  samples <- pb$samples
  n <- nrow(samples)
  similarity <- private_similarity(compared, n)
  # Not the second, as a library may be there more than twice.
  usual <- apply(similarity, 2, function(to) sort(to, decreasing = TRUE)[min(4, n)])
  stands_out <- similarity >= pmax(3.5 * outer(usual, usual, pmax), 0.4)
  is_near <- similarity >= 0.6 | stands_out & outer(samples$donor, samples$donor, "!=")
  source <- copied_samples(pb, seq_len(n))
  is_equal <- outer(source, source, "==") & !diag(n)
  rows <- which(rowSums(is_near | is_equal) > 0)
  new_findings(rows, "duplicate", lapply(rows, function(row) {
    equal <- samples$sample[is_equal[row, ]]
    near <- samples$sample[is_near[row, ] & !is_equal[row, ]]
    paste(collapse = " ", c(
      if (length(equal) > 0) cli::format_inline("Has the same values as {few(equal, 4)}."),
      if (length(near) > 0) {
        cli::format_inline("So like {few(near, 4)} that they may be one library or one person.")
      }
    ))
  }))
}

#' Samples that are thin where the others are not
#' @param depth Samples x cell types: the total counts, 0 if absent, and NA for log values.
#' @noRd
find_thin <- function(profiles, depth, min_cells) {
  cells <- profiles$n_cells
  usual <- function(x, share) {
    rep(apply(x, 2, stats::quantile, share, na.rm = TRUE), each = nrow(x))
  }
  # A type that is rare in many samples says nothing of any one.
  is_sparse <- cells < min_cells & usual(cells, 0.1) >= min_cells & cells < usual(cells, 0.5) / 5
  is_sparse[rowSums(profiles$layout >= 0) == 0, ] <- TRUE
  is_sparse[is.na(is_sparse) | is.na(cells)] <- FALSE
  total <- rowSums(depth)
  is_shallow <- (total < stats::median(total) / 10) %in% TRUE
  rows <- which(rowSums(is_sparse) > 0 | is_shallow)
  new_findings(rows, "few_cells", lapply(rows, function(row) {
    types <- paste0(profiles$cell_types, " (", cells[row, ], ")")[is_sparse[row, ]]
    paste(collapse = " ", c(
      if (length(types) > 0) cli::format_inline("Under {min_cells} cells of {few(types, 4)}."),
      if (is_shallow[row]) {
        counts <- big_number(round(c(total[row], stats::median(total))))
        paste0(counts[1], " counts, where the median is ", counts[2], ".")
      }
    ))
  }))
}
