fn main() -> std::process::ExitCode {
    nodemuster::main()
}
