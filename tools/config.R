# Writes src/Makevars from its template. Two environment variables serve developers:
# CELLVERDICT_TARGET_DIR keeps cargo's build folder between installs, and DEBUG (which
# rextendr::document() sets) also rewrites R/extendr-wrappers.R.
source("tools/msrv.R")

target_dir <- Sys.getenv("CELLVERDICT_TARGET_DIR")
offline <- file.exists("src/rust/vendor.tar.xz")
unpack <- "tar xf rust/vendor.tar.xz && mkdir -p .cargo && cp rust/vendor-config.toml"
for_developer <- nzchar(target_dir) || nzchar(Sys.getenv("DEBUG"))
# Optimising all crates as one takes a megabyte off the library, but no part of that work can be
# kept for the next build. Cargo does it only for a static library that is built alone.
as_one <- "--config 'profile.release.lto=\"fat\"' --config profile.release.codegen-units=1"

values <- c(
  BUILD = if (for_developer) "build" else paste("rustc --crate-type staticlib", as_one),
  FEATURES = if (rust_version >= "1.89" && R.version$arch == "x86_64") "--features=avx512" else "",
  WINDOWS_TARGET = windows_target,
  TARGET_DIR = if (nzchar(target_dir)) target_dir else "rust/target",
  CRAN_FLAGS = if (offline) "-j 2 --offline" else "",
  CARGO_HOME = if (offline) "CARGO_HOME=\"$(CURDIR)/.cargo\"" else "",
  UNPACK_VENDOR = if (offline) paste(unpack, ".cargo/config.toml") else "",
  WRITE_WRAPPERS = if (nzchar(Sys.getenv("DEBUG"))) {
    "$(CARGO) run --bin document $(CARGO_FLAGS)"
  } else {
    ""
  },
  LINK_FLAGS = if (Sys.info()[["sysname"]] == "Linux") {
    "-Wl,--gc-sections,--exclude-libs,ALL,-S,-x"
  } else {
    ""
  }
)

makevars <- if (.Platform$OS.type == "windows") "src/Makevars.win" else "src/Makevars"
lines <- readLines(paste0(makevars, ".in"))
for (name in names(values)) {
  lines <- gsub(paste0("@", name, "@"), values[[name]], lines, fixed = TRUE)
}
# A binary connection keeps the line endings that make expects on Windows too.
connection <- file(makevars, "wb")
writeLines(lines, connection)
close(connection)
