# Cell type proportions as features: centred log ratios over the training data's cell types.

check_composition <- function(profiles, call) {
  if (anyNA(profiles$n_cells)) {
    abort_input(c(
      "{.code composition = TRUE} needs the number of cells in each profile.",
      i = "For aggregated input, name its column of cell counts in {.arg n_cells} of
           {.fn pseudobulk}."
    ), call = call)
  }
  if (ncol(profiles$n_cells) < 2) {
    abort_input("{.code composition = TRUE} needs at least two cell types.", call = call)
  }
}

# Samples x cell types, NA for the types that are not `counted`.
log_ratios <- function(n_cells, counted) {
  logs <- log(n_cells + 0.5)
  logs[, !counted] <- NA
  logs - rowMeans(logs, na.rm = TRUE)
}

# Rows for the table of features. A type that no training sample has is not counted.
learn_composition <- function(profiles, rows) {
  n_cells <- profiles$n_cells[rows, , drop = FALSE]
  counted <- colSums(n_cells) > 0
  ratios <- log_ratios(n_cells, counted)[, counted, drop = FALSE]
  tibble::new_tibble(list(
    cell_type = profiles$cell_types[counted],
    gene = rep(NA_character_, sum(counted)),
    center = colMeans(ratios),
    scale = apply(ratios, 2, stats::sd)
  ))
}

with_composition <- function(learned, composition) {
  learned$features <- bind_tables(list(learned$features, composition))
  learned
}

apply_composition <- function(learned, profiles, rows) {
  composition_values(learned$features[is.na(learned$features$gene), ], profiles, rows)
}

composition_values <- function(composition, profiles, rows) {
  counted <- profiles$cell_types %in% composition$cell_type
  ratios <- log_ratios(profiles$n_cells[rows, , drop = FALSE], counted)[, counted, drop = FALSE]
  t((t(ratios) - composition$center) * ifelse(composition$scale > 1e-10, 1 / composition$scale, 0))
}
