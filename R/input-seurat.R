# Seurat objects. Slots are read directly, so that an object of any version opens under any
# SeuratObject, and no matrix is copied.

seurat_cells <- function(x, assay, call) {
  annotations <- attr(x, "meta.data")
  parts <- function() seurat_parts(x, assay, rownames(annotations), call)
  reductions <- attr(x, "reductions")
  # A reduction may cover only some cells, as after sketching. The others get NA.
  embedding <- function(name) {
    values <- attr(reductions[[name]], "cell.embeddings")
    if (identical(rownames(values), rownames(annotations))) {
      return(values)
    }
    values[match(rownames(annotations), rownames(values)), , drop = FALSE]
  }
  table_cells(annotations, parts, rownames(annotations), names(reductions), embedding)
}

# Each layer as its matrix and the names of its genes and cells.
seurat_layers <- function(assay) {
  if (is.null(attr(assay, "layers"))) {
    is_filled <- function(x) is_count_matrix(x) && prod(dim(x)) > 0
    slots <- Filter(is_filled, attributes(assay)[c("counts", "data")])
    return(lapply(slots, function(x) list(x = x, genes = rownames(x), cells = colnames(x))))
  }
  members <- function(map, layer) {
    names <- attr(map, "dimnames")
    flags <- matrix(as.logical(unclass(map)), ncol = length(names[[2]]))
    names[[1]][flags[, match(layer, names[[2]])]]
  }
  lapply(set_names(names(attr(assay, "layers"))), function(layer) {
    list(
      x = attr(assay, "layers")[[layer]],
      genes = members(attr(assay, "features"), layer),
      cells = members(attr(assay, "cells"), layer)
    )
  })
}

describe_assays <- function(assays) {
  layers <- vapply(assays, function(assay) toString(names(seurat_layers(assay)), 60), "")
  paste0(names(assays), " (", layers, ")")
}

seurat_parts <- function(x, assay, ids, call) {
  assays <- attr(x, "assays")
  name <- assay %||% intersect(c("RNA", attr(x, "active.assay")), names(assays))[1]
  layers <- if (name %in% names(assays)) seurat_layers(assays[[name]])
  layers <- layers[grepl("^counts($|\\.)", names(layers))]
  if (length(layers) == 0) {
    abort_input(c(
      "{.arg x} has no counts in assay {.val {name}}.",
      i = "Its assays and their layers are {describe_assays(assays)}.",
      i = "Name one with a {.val counts} layer in {.arg assay}, or put the raw counts there."
    ), call = call)
  }
  cells <- lapply(layers, function(layer) match(layer$cells, ids))
  if (anyDuplicated(unlist(cells, use.names = FALSE))) {
    abort_input(c(
      "The layers {.val {few(names(layers))}} share cells, which would be counted twice.",
      i = "Keep each modality in an assay of its own."
    ), call = call)
  }
  details <- attr(assays[[name]], "meta.features") %||% attr(assays[[name]], "meta.data")
  all_genes <- attr(attr(assays[[name]], "features"), "dimnames")[[1]] %||% rownames(details)
  Map(layers, cells, names(layers), f = function(layer, cells, layer_name) {
    rows <- match(layer$genes, all_genes)
    genes <- new_gene_table(layer$genes, details[rows, , drop = FALSE], call)
    origin <- cli::format_inline("layer {.val {layer_name}} of assay {.val {name}}")
    matrix_part(layer$x, genes, cells, origin, call)
  })
}
