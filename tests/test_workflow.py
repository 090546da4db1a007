def test_x(trained, trained_from_kaldi, project):
    print(
        (trained / "results/wer.txt").read_text(),
        (trained_from_kaldi / "results/wer.txt").read_text(),
    )
    assert not project.pending()
