import quantcheck as qc

SEARCH = ("-k", "test_search", "--quantcheck-cases=100")


def test_a_bug_is_found_saved_replayed_accepted_and_fixed(project, padding_bug):
    kernel = project.path / "my_conv.py"
    correct = kernel.read_text()
    kernel.write_text(padding_bug)
    result = project.runpytest_subprocess(*SEARCH, "-n2")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*padding-value*", "*pytest 'test_conv.py::test_search[[]4]'"])
    result.stdout.fnmatch_lines(["*fails if  input_zero_point != 0 and reads_padding == 1"])
    files = (project.path / "quantcheck-corpus/test_conv").rglob("*.json")
    assert max(qc.Case.load(file).value_count for file in files) < 10

    one_case = ("-k", "test_search", "--quantcheck-cases=1")
    project.runpytest_subprocess(*one_case).assert_outcomes(failed=2)

    accepted = project.runpytest_subprocess(*SEARCH, "--quantcheck-accept=It pads with 0.")
    accepted.assert_outcomes(xfailed=2)
    project.runpytest_subprocess(*SEARCH, "-n2").assert_outcomes(xfailed=2)

    kernel.write_text(correct)
    fixed = project.runpytest_subprocess(*SEARCH)
    fixed.assert_outcomes(passed=2)
    fixed.stdout.fnmatch_lines(["*known finding now passes*--quantcheck-prune*"])


def test_a_known_finding_hides_no_later_failure_and_can_be_pruned(project):
    source = """
        def kernel(case):
            right = case.expected().output
            return right ^ 64 if {} and case.weights.shape[1] % 4 == 3 else right

        def test_it(quantcheck):
            quantcheck.check(kernel, "op == fully_connected and output_type == u8", cases=100)
            assert {}
    """

    def run(has_bug, holds, *options):
        return project.runpytest_subprocess(
            project.makepyfile(source.format(has_bug, holds)), *options
        )

    run(True, True, "--quantcheck-accept=tail").assert_outcomes(xfailed=1)
    run(True, False).assert_outcomes(failed=1)
    run(False, True, "--quantcheck-prune").assert_outcomes(passed=1, warnings=0)
    run(True, True).assert_outcomes(failed=1)


def test_a_known_exception_excuses_no_other_class_and_no_other_test(project):
    source = """
        import pytest

        @pytest.mark.parametrize("name", ["a+b", "a*b"])
        def test_it(quantcheck, name):
            def kernel(case):
                if name in {} and case.bias:
                    raise {}("bias")
                return case.expected().output

            quantcheck.check(kernel, "op == fully_connected", cases=20)
    """

    def run(wrong, error, *options):
        file = project.makepyfile(source.format(wrong, error))
        return project.runpytest_subprocess(file, *options)

    run(["a+b"], "IndexError", "--quantcheck-accept=bias").assert_outcomes(xfailed=1, passed=1)
    run(["a+b"], "KeyError").assert_outcomes(failed=1, passed=1)
    run(["a*b"], "IndexError").assert_outcomes(failed=1, passed=1)
