fn main() -> std::process::ExitCode {
    rke2_init::cli::main(std::env::args_os())
}
