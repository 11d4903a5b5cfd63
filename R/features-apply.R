# Frozen features on new samples.

#' @rdname learn_features
#' @export
predict.cellverdict_features <- function(object, new_data, ...,
                                         threads = getOption("cellverdict.threads", 2)) {
  check_no_dots(...)
  check_format(object)
  check_class(new_data, "pseudobulk", "pseudobulk")
  check_threads(threads)
  profiles <- align_profiles(object, new_data)
  matched <- matched_features(object, profiles)
  check_matched(rep(1, length(matched)), matched, object, profiles, "features")
  applied <- apply_features(object, profiles, threads)
  table <- object$features
  values <- applied$values
  if (anyNA(values)) values[is.na(values)] <- 0
  names <- paste0(table$cell_type, ":", ifelse(is.na(table$gene), "proportion", table$gene))
  dimnames(values) <- list(new_data$samples$sample, make.unique(names))
  dimnames(applied$sizes) <- list(rownames(values), unique(table$cell_type[!is.na(table$gene)]))
  attr(values, "size_factors") <- applied$sizes
  values
}

# Like `training_profiles()`, in the training data's genes (NA where unmeasured) and cell types.
align_profiles <- function(learned, pb, call = caller_env()) {
  profiles <- arrange_profiles(pb, learned$spec$min_cells, learned$cell_types$cell_type)
  rows <- match_genes(learned$genes, pb$genes)
  report_loose_matches(rows)
  if (!identical(as.vector(rows), seq_len(nrow(pb$genes)))) {
    profiles$counts <- pb$counts[rows, , drop = FALSE]
  }
  if (learned$spec$composition) check_composition(profiles, call)
  profiles$measured <- !is.na(rows)
  profiles$offered <- list(genes = pb$genes$gene, cell_types = unique(pb$profiles$cell_type))
  profiles
}

# The standardised `values`, NA where they are unknown, and the size factors.
apply_features <- function(learned, profiles, threads, rows = TRUE, call = caller_env()) {
  applied <- engine(
    rs_apply_features, profiles$counts, profiles$layout[rows, , drop = FALSE], learned$frozen,
    threads = threads, call = call
  )
  if (learned$spec$composition) {
    applied$values <- cbind(applied$values, apply_composition(learned, profiles, rows))
  }
  applied
}

# Whether the new data has each feature's cell type and gene at all.
matched_features <- function(learned, profiles) {
  table <- learned$features
  table$cell_type %in% profiles$offered$cell_types &
    (is.na(table$gene) | profiles$measured[match(table$gene, learned$genes$gene)])
}

# With fewer measured genes than this, and than half of the kept ones, size factors are unreliable.
least_reference_genes <- 200

#' Say how much of a model the new data matches, and stop if that is too little
#' @param weight Each feature's part in the model.
#' @param whole What `weight` adds up to, for messages.
#' @noRd
check_matched <- function(weight, matched, learned, profiles, whole, least = 0.5,
                          call = caller_env()) {
  share <- if (sum(weight) > 0) sum(weight[matched]) / sum(weight) else 1
  table <- learned$features[weight > 0 & !matched, ]
  types <- setdiff(table$cell_type, profiles$offered$cell_types)
  genes <- unique(table$gene[!table$cell_type %in% types])
  lacking <- c(
    x = if (length(types) > 0) {
      "It lacks {cli::qty(types)}the cell type{?s} {.val {few(types)}}, and has
       {.val {few(profiles$offered$cell_types)}}."
    },
    x = if (length(genes) > 0) "It lacks {length(genes)} gene{?s}: {.val {few(genes, 5)}}."
  )
  headline <- "The new data matches {floor(1000 * share) / 10}% of the {whole}"
  if (share < least) {
    abort_input(c(
      paste0(headline, "; {100 * least}% is needed."),
      lacking,
      i = "Use the training data's cell type names, and its kind of gene names; the new data's
           begin {.val {utils::head(profiles$offered$genes, 3)}}."
    ), call = call)
  }
  check_reference_genes(learned, profiles, learned$features$cell_type[weight > 0], call)
  if (share < 1) {
    inform_user(c(
      "!" = paste0(headline, "."), lacking, i = "What is unmeasured counts as the training mean."
    ))
  }
}

check_reference_genes <- function(learned, profiles, cell_types, call) {
  for (type in learned$frozen$types) {
    name <- profiles$cell_types[type$cell_type + 1L]
    measured <- profiles$measured[type$sizing$kept + 1L]
    if (name %in% cell_types && sum(measured) < min(least_reference_genes, length(measured) / 2)) {
      abort_input(c(
        "The new data has too few genes to be normalised as the training data was.",
        x = "It has {sum(measured)} of the {length(measured)} behind the size factors of
             {.val {name}}.",
        i = "Pass all measured genes. For a targeted assay, build a panel with {.fn find_panel}."
      ), call = call)
    }
  }
}
