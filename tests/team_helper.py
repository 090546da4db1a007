"""What the helper processes of tests/training/test_team.py do."""

from toy_training import Toy
from werflow.errors import WerflowError
from werflow.training.team import assist


def perform(work, device, team):
    results = []
    for options in work["cases"]:
        toy = Toy(device=device, **options)
        results.append((toy.train(team=team), toy.model.state_dict()))
    if team.rank and work.get("then_fail"):
        raise WerflowError("no more memory.")
    return results


if __name__ == "__main__":
    assist(perform)
