"""The commands. Each is a thin call into the function of the same name."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import wqgeo
from wqgeo.cli.printing import show_benchmark, show_check, show_log, show_scores, show_trials
from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import is_speaker

app = typer.Typer(
    help="Water-quality forecasting from station series and gridded rain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

HERE = Path()
Pipeline = Annotated[Path, typer.Argument(help="The pipeline file, or a folder that holds pipeline.yaml.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: out/<name>/ beside the pipeline file.")]
ReadyCube = Annotated[str | None, typer.Option(metavar="URL", help="Use this cube as it is, and build none.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a dask.distributed cluster.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes on this machine. Default: one for each GPU.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Replace a setting.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"wqgeo {wqgeo.__version__}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    show_log()


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: out/demo.")] = None,
    settings: Settings = None,
) -> None:
    """Run the whole job on a simulated river basin."""
    print(f"Report (simulated data): {wqgeo.demo(out=out, overrides=settings or ()) / 'report.html'}")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write pipeline.yaml.")] = HERE,
    template: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="A shipped pipeline, such as beijing.")
    ] = None,
) -> None:
    """Write a pipeline file, from a shipped one or from your files."""
    print(f"Pipeline: {wqgeo.init(folder, template=template)}")


@app.command()
def check(pipeline: Pipeline = HERE, out: Out = None, settings: Settings = None) -> None:
    """Audit the inputs. The exit status is 2 if they would not build."""
    report = wqgeo.check(pipeline, out=out, overrides=settings or ())
    show_check(report)
    if any(finding["severity"] == "error" for finding in report["findings"]):
        raise typer.Exit(WqgeoError.exit_status)


@app.command()
def build(pipeline: Pipeline = HERE, scheduler: Scheduler = None, out: Out = None, settings: Settings = None) -> None:
    """Create or update the cube."""
    print(f"Cube: {wqgeo.build(pipeline, scheduler=scheduler, out=out, overrides=settings or ())}")


@app.command()
def train(
    pipeline: Pipeline = HERE,
    force: Annotated[bool, typer.Option("--force", help="Fit even if the same fit is saved.")] = False,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Fit the model; under torchrun, on several devices."""
    folder = wqgeo.train(pipeline, force=force, cube=cube, out=out, overrides=settings or ())
    if is_speaker():
        print(f"Model: {folder}")


@app.command()
def backtest(
    pipeline: Pipeline = HERE,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="Default: the pipeline's model and the baselines.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Default: the start of the test split.")
    ] = None,
    every: Annotated[str, typer.Option(metavar="DURATION", help="Between issue times; or a number of steps.")] = "1",
    controls: Annotated[bool, typer.Option(help="Fit again without rain, to tell whether it helped.")] = True,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Fit models on the past, forecast what followed, and score them."""
    show_scores(
        wqgeo.backtest(
            pipeline,
            models=models,
            start=start,
            every=every,
            controls=controls,
            cube=cube,
            out=out,
            overrides=settings or (),
        )
    )


def _list_option(example: str) -> Any:
    return typer.Option(metavar=example, help="Default: the pipeline's.")


@app.command()
def benchmark(
    pipeline: Pipeline = HERE,
    models: Annotated[str | None, _list_option("A,B")] = None,
    targets: Annotated[str | None, _list_option("A,B")] = None,
    horizons: Annotated[str | None, _list_option("24,3D")] = None,
    seeds: Annotated[str | None, _list_option("0,1,2")] = None,
    ablations: Annotated[str | None, _list_option("A,B|all")] = None,
    protocol: Annotated[str, typer.Option(metavar="strict|paper", help="paper: clean and train as it did.")] = "strict",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs, and do none.")] = False,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Do the I-th of N shares, from 1.")] = None,
    collect: Annotated[bool, typer.Option("--collect", help="Write the tables from the finished runs.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    slurm: Annotated[int | None, typer.Option(metavar="N", help="Write a SLURM array of N jobs.")] = None,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Compare models over targets, horizons, seeds and ablations, and write tables."""
    table = wqgeo.benchmark(
        pipeline,
        models=models,
        targets=targets,
        horizons=horizons,
        seeds=seeds,
        ablations=ablations,
        protocol=protocol,
        dry_run=dry_run,
        shard=shard,
        collect=collect,
        workers=workers,
        scheduler=scheduler,
        slurm=slurm,
        cube=cube,
        out=out,
        overrides=settings or (),
    )
    show_benchmark(table)


@app.command()
def tune(
    pipeline: Pipeline = HERE,
    trials: Annotated[int | None, typer.Option(metavar="N", help="In all. Default: the pipeline's, or 20.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Search the model's options on the validation rows."""
    table = wqgeo.tune(
        pipeline, trials=trials, workers=workers, scheduler=scheduler, cube=cube, out=out, overrides=settings or ()
    )
    show_trials(table)


@app.command()
def fetch(
    pipeline: Pipeline = HERE, models: Annotated[str | None, _list_option("A,B")] = None, settings: Settings = None
) -> None:
    """Download pretrained weights, for machines without internet."""
    paths = wqgeo.fetch(pipeline, models=models, overrides=settings or ())
    print(*[f"Weights: {path}" for path in paths] or ["These models need no download."], sep="\n")


@app.command()
def analyze(
    pipeline: Pipeline = HERE,
    variables: Annotated[str | None, typer.Option(metavar="A,B", help="Default: the forecast's targets.")] = None,
    stations: Annotated[str | None, typer.Option(metavar="A,B", help="To draw singly. Default: the fullest.")] = None,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Describe the series on one page: cycles, memory, shift, gaps and the response to rain."""
    folder = wqgeo.analyze(
        pipeline, variables=variables, stations=stations, cube=cube, out=out, overrides=settings or ()
    )
    print(f"Analysis: {folder / 'analysis.html'}")


@app.command()
def forecast(
    pipeline: Pipeline = HERE,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the end of the readings.")] = None,
    scenario: Annotated[str | None, typer.Option(metavar="RAIN", help="What if: such as '50mm tomorrow'.")] = None,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """Forecast from the last step boundary at or before a time."""
    folder = wqgeo.forecast(pipeline, as_of=as_of, scenario=scenario, cube=cube, out=out, overrides=settings or ())
    print(f"Report: {folder / 'report.html'}")


@app.command("map")
def map_stations(pipeline: Pipeline = HERE, out: Out = None, settings: Settings = None) -> None:
    """Write station layers and a map."""
    print(f"Map: {wqgeo.map(pipeline, out=out, overrides=settings or ()) / 'map.html'}")


@app.command()
def run(
    pipeline: Pipeline = HERE,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None,
    cube: ReadyCube = None,
    out: Out = None,
    settings: Settings = None,
) -> None:
    """The morning job: build, train if needed, forecast, alert, report."""
    print(f"Report: {wqgeo.run(pipeline, as_of=as_of, cube=cube, out=out, overrides=settings or ()) / 'report.html'}")


def main() -> None:
    try:
        app(prog_name="wqgeo")
    except WqgeoError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(
            f"Error: {error}. Check the path, its permissions and the free space on its disk.",
            file=sys.stderr,
        )
        sys.exit(WqgeoError.exit_status)
