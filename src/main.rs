fn main() -> std::process::ExitCode {
    backroom::main()
}
