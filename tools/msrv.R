# Stops the installation, with the way out, when Rust is missing or older than DESCRIPTION asks, or
# cannot build for Rtools, which is not its default on Windows.
windows_target <- if (R.version$arch == "aarch64") {
  "aarch64-pc-windows-gnullvm"
} else {
  "x86_64-pc-windows-gnu"
}

rust_version <- local({
  requirements <- read.dcf("DESCRIPTION", "SystemRequirements")[[1]]
  needed <- sub(".*rustc >= ([0-9.]+).*", "\\1", requirements)
  cargo_bin <- file.path(Sys.getenv("HOME"), ".cargo", "bin")
  Sys.setenv(PATH = paste(Sys.getenv("PATH"), cargo_bin, sep = .Platform$path.sep))

  refuse <- function(found) {
    stop(
      "cellverdict needs Rust ", needed, " or newer, but ", found, ".\n",
      "  Install or update it with rustup (https://rustup.rs), or\n",
      "  on Debian 12 with `apt-get install cargo-web`, on macOS with `brew install rust`.",
      call. = FALSE
    )
  }
  for (program in c("cargo", "rustc")) {
    if (!nzchar(Sys.which(program))) refuse(paste0("`", program, "` is not on the PATH"))
  }
  banner <- suppressWarnings(system2("rustc", "--version", stdout = TRUE))[1]
  if (!grepl("^rustc [0-9]", banner)) refuse("`rustc --version` fails")
  installed <- sub("^rustc ([0-9.]+).*", "\\1", banner)
  if (package_version(installed) < needed) refuse(paste("this machine has", installed))
  if (.Platform$OS.type == "windows") {
    asked <- c("--print", "target-libdir", "--target", windows_target)
    if (!dir.exists(system2("rustc", asked, stdout = TRUE))) {
      stop("Rust lacks a target. Run `rustup target add ", windows_target, "`.", call. = FALSE)
    }
  }
  message("Using ", system2("cargo", "--version", stdout = TRUE), "\nUsing ", banner)
  package_version(installed)
})
