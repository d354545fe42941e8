"""The rows of the table that features.py prints."""

from functools import partial
from typing import NamedTuple

import polars as pl
import stormpy
from aalpy.utils import load_automaton_from_file

import feature_inputs as inputs
import feature_jobs as jobs
import markovrep as mr
from feature_jobs import JobFactory, bind_input


class Feature(NamedTuple):
    label: str
    size: int  # the typical size
    unit: str
    prepare_jobs: JobFactory
    baseline_name: str = ""


LOG_FEATURES = [
    Feature(
        "from_arrays", 10**6, "steps", bind_input(inputs.sample_arrays, lambda arrays: mr.Episodes.from_arrays(*arrays))
    ),
    Feature("from_steps", 10**5, "steps", bind_input(inputs.sample_step_lists, mr.Episodes.from_steps)),
    Feature("from_frame", 10**6, "steps", bind_input(inputs.build_log_frame, mr.Episodes.from_frame)),
    Feature("read CSV", 10**6, "steps", bind_input(inputs.write_csv_log, mr.read_episodes, pl.read_csv), "polars"),
    Feature(
        "read shuffled CSV",
        10**6,
        "steps",
        bind_input(inputs.write_shuffled_log, mr.read_episodes, jobs.read_and_sort_csv),
        "polars",
    ),
    Feature(
        "read Parquet",
        10**6,
        "steps",
        bind_input(inputs.write_parquet_log, mr.read_episodes, pl.read_parquet),
        "polars",
    ),
    Feature(
        "read JSON Lines",
        10**5,
        "steps",
        bind_input(inputs.write_jsonl_log, mr.read_episodes, pl.read_ndjson),
        "polars",
    ),
    Feature(
        "read xlsx",
        10**4,
        "steps",
        bind_input(inputs.write_excel_log, mr.read_episodes, jobs.read_excel_rows),
        "openpyxl",
    ),
    Feature(
        "read a file per episode",
        10**3,
        "steps",
        bind_input(inputs.write_episode_files, mr.read_episodes, jobs.read_csv_directory),
        "polars",
    ),
    Feature(
        "scan_episodes",
        10**6,
        "steps",
        bind_input(inputs.write_parquet_log, partial(mr.scan_episodes, batch_rows=500_000)),
    ),
    Feature("write CSV", 10**6, "steps", bind_input(inputs.simulate_log, lambda episodes: episodes.write("out.csv"))),
    Feature("simulate", 10**6, "steps", jobs.prepare_simulation),
]

LEARNING_FEATURES = [
    Feature("learn, small", 10**4, "steps", jobs.prepare_alergia_comparison, "Alergia"),
    Feature("learn", 10**6, "steps", bind_input(inputs.simulate_log, mr.learn)),
    *(
        Feature(f"learn, {method}", 10**6, "steps", bind_input(inputs.simulate_log, partial(mr.learn, method=method)))
        for method in ("adact-h", "adact-h-a", "language", "sketch")
    ),
    Feature("regorl", 10**5, "steps", bind_input(inputs.simulate_log, partial(mr.regorl, epsilon=0.1, delta=0.05))),
    Feature("value", 10**6, "steps", bind_input(inputs.pickle_new_result, jobs.estimate_value)),
    Feature("evaluate_offline", 10**6, "steps", bind_input(inputs.simulate_log, jobs.evaluate_reference_policy)),
    Feature("report", 10**5, "steps", bind_input(inputs.pickle_new_result, jobs.write_report)),
    Feature("save and load", 10**5, "steps", bind_input(inputs.save_result, lambda path: mr.load(path).save(path))),
    Feature("markov_transform", 10**6, "steps", bind_input(inputs.simulate_log, jobs.transform_episodes)),
    Feature("a policy acts", 10**4, "steps", jobs.prepare_agent_steps),
]

INTEGRATION_FEATURES = [
    Feature("collect", 10**4, "steps", jobs.prepare_collection),
    Feature("WithMemory", 10**4, "steps", partial(jobs.prepare_collection, wrap_env=jobs.add_memory)),
    Feature("ShapedRewards", 10**4, "steps", partial(jobs.prepare_collection, wrap_env=jobs.add_shaping)),
    Feature("Minari, out and in", 10**3, "steps", bind_input(inputs.simulate_log, jobs.convert_through_minari)),
]

MDP_FEATURES = [
    Feature(
        "from_sparse", 10**5, "states", bind_input(inputs.build_garnet_arrays, lambda model: mr.MDP.from_sparse(*model))
    ),
    Feature("MDP.explore", 10**4, "states", jobs.prepare_exploration),
    Feature(
        "solve, discounted", 10**5, "states", bind_input(inputs.build_garnet_mdp, partial(mr.solve, discount=0.99))
    ),
    Feature(
        "solve, horizon",
        10**4,
        "states",
        partial(jobs.prepare_storm_comparison, formula="Rmin=? [C<=200]", horizon=200, minimize=True),
        "Storm",
    ),
    Feature(
        "solve, until",
        10**4,
        "states",
        partial(jobs.prepare_storm_comparison, formula='Rmin=? [F "goal"]', until="goal", minimize=True),
        "Storm",
    ),
    Feature(
        "solve, reach",
        10**4,
        "states",
        partial(jobs.prepare_storm_comparison, formula='Pmax=? [F "goal"]', reach="goal"),
        "Storm",
    ),
    Feature(
        "solve, lp", 300, "states", bind_input(inputs.build_grid_mdp, partial(mr.solve, discount=0.95, method="lp"))
    ),
    Feature("evaluate", 10**5, "states", bind_input(inputs.build_grid_mdp, partial(mr.evaluate, discount=0.99))),
    Feature("occupancy", 10**5, "states", bind_input(inputs.build_grid_mdp, partial(mr.occupancy, discount=0.99))),
    Feature("solve_constrained", 10**4, "states", bind_input(inputs.build_garnet_mdp, jobs.solve_with_constraint)),
    Feature(
        "read .drn",
        10**4,
        "states",
        bind_input(inputs.write_drn_model, mr.read_mdp, stormpy.build_model_from_drn),
        "Storm",
    ),
    Feature(
        "read .tra",
        10**4,
        "states",
        bind_input(inputs.write_explicit_model, mr.read_mdp, jobs.load_storm_explicit_model),
        "Storm",
    ),
    Feature("read .MDP", 10**4, "states", bind_input(inputs.write_cassandra_model, mr.read_mdp)),
    Feature("write .MDP", 10**4, "states", bind_input(inputs.build_grid_mdp, lambda mdp: mdp.write("out.MDP"))),
    Feature("export .drn", 10**4, "states", jobs.prepare_drn_export, "Storm"),
    Feature("export .json", 10**4, "states", bind_input(inputs.build_grid_mdp, partial(mr.export, path="out.json"))),
    Feature("export .dot", 10**4, "states", bind_input(inputs.build_grid_mdp, partial(mr.export, path="out.dot"))),
]

MACHINE_FEATURES = [
    Feature("to_aalpy", 10**4, "states", bind_input(inputs.build_machine, mr.to_aalpy)),
    Feature("minimize", 10**5, "states", bind_input(inputs.build_machine, mr.Mealy.minimize)),
    Feature(
        "equivalent", 10**5, "states", bind_input(inputs.build_machine, lambda machine: machine.equivalent(machine))
    ),
    Feature("product of machines", 10**3, "states", bind_input(inputs.build_machine, jobs.build_machine_product)),
    Feature("run_batch", 10**6, "steps", bind_input(inputs.sample_words, jobs.run_words)),
    Feature(
        "read_dot",
        10**3,
        "states",
        bind_input(inputs.write_dot_file, mr.read_dot, lambda path: load_automaton_from_file(path, "mealy")),
        "AALpy",
    ),
    Feature("write_dot", 10**3, "states", jobs.prepare_dot_export, "AALpy"),
    Feature(
        "read_abbadingo",
        10**4,
        "words",
        bind_input(inputs.write_abbadingo_file, lambda path: mr.read_abbadingo(path).prefix_tree()),
    ),
    Feature(
        "read_reward_machine",
        10**3,
        "states",
        bind_input(inputs.write_reward_machine, lambda path: mr.read_reward_machine(path).to_mealy()),
    ),
    Feature("product with a task", 10**5, "states", bind_input(inputs.build_grid_mdp, jobs.build_task_product)),
]

POMDP_FEATURES = [
    Feature("read_pomdp", 30, "states", bind_input(inputs.write_pomdp_file, mr.read_pomdp)),
    Feature("solve a POMDP", 30, "states", bind_input(inputs.build_pomdp, mr.solve)),
    Feature("to_rdp", 10, "states", bind_input(inputs.build_pomdp, lambda pomdp: pomdp.to_rdp(4))),
    Feature("cover", 100, "points", jobs.prepare_cover),
    Feature("minimize an RDP", 10**3, "states", bind_input(inputs.build_rdp, lambda rdp: rdp.minimize())),
    Feature("theory.analyze", 10, "steps", bind_input(mr.domains.t_maze, jobs.analyze_t_maze)),
]

AGENT_FEATURES = [
    Feature("train, Q-learning", 10**6, "steps", partial(jobs.prepare_training, agent=mr.agents.QLearning())),
    Feature(
        "train, shaped",
        10**6,
        "steps",
        partial(jobs.prepare_training, agent=mr.agents.QLearning(), potential=lambda state: 0.5),
    ),
    Feature("train, R-MAX", 10**6, "steps", partial(jobs.prepare_training, agent=mr.agents.RMax())),
    Feature("train, deep", 500, "steps", jobs.prepare_dqn_training),
    Feature("train_seeds", 10, "seeds", jobs.prepare_seed_training),
]

ABSTRACTION_FEATURES = [
    Feature("abstract", 100, "rooms", bind_input(inputs.build_rooms, jobs.realize_abstraction)),
    Feature("for_goal", 100, "rooms", bind_input(inputs.build_abstraction, jobs.plan_for_goal)),
    Feature(
        "bisimulation",
        100,
        "rooms",
        bind_input(inputs.build_rooms, lambda rooms: mr.abstraction.bisimulation(rooms.mdp)),
    ),
    Feature(
        "spectral_blocks",
        20,
        "rooms",
        bind_input(inputs.build_rooms, lambda rooms: mr.abstraction.spectral_blocks(rooms.mdp, 10)),
    ),
    Feature(
        "eigenoptions",
        20,
        "rooms",
        bind_input(inputs.build_rooms, lambda rooms: mr.abstraction.eigenoptions(rooms.mdp)),
    ),
    Feature(
        "value_loss",
        4,
        "rooms",
        bind_input(inputs.build_rooms_with_options, lambda arguments: mr.value_loss(*arguments, discount=0.99)),
    ),
    Feature(
        "abstract_options",
        4,
        "rooms",
        bind_input(
            inputs.build_rooms_with_options,
            lambda arguments: mr.abstraction.abstract_options(*arguments, discount=0.99),
        ),
    ),
    Feature(
        "plot_map",
        4,
        "rooms",
        bind_input(inputs.build_rooms, lambda rooms: mr.plot_map(rooms, "map.png", blocks=rooms.blocks)),
    ),
]

COMMAND_FEATURES = [
    Feature(
        "markovrep learn, CSV", 10**6, "steps", bind_input(inputs.write_csv_log, partial(jobs.run_command, "learn"))
    ),
    Feature(
        "markovrep learn, Parquet",
        10**6,
        "steps",
        bind_input(inputs.write_parquet_log, partial(jobs.run_command, "learn")),
    ),
    Feature("markovrep demo", 1000, "episodes", partial(jobs.prepare_command, arguments=["demo", "--episodes"])),
    Feature("markovrep show", 10**5, "steps", bind_input(inputs.save_result, partial(jobs.run_command, "show"))),
    Feature(
        "markovrep export",
        10**5,
        "steps",
        bind_input(inputs.save_result, lambda path: jobs.run_command("export", path, "out.json")),
    ),
    Feature(
        "markovrep solve, .drn",
        10**4,
        "states",
        bind_input(inputs.write_drn_model, jobs.run_solve_command, jobs.run_storm_command),
        "Storm",
    ),
    Feature(
        "markovrep solve, .POMDP", 30, "states", bind_input(inputs.write_pomdp_file, partial(jobs.run_command, "solve"))
    ),
    Feature(
        "markovrep reproduce",
        2,
        "seeds",
        partial(jobs.prepare_command, arguments=["reproduce", "constant-rates", "--seeds"]),
    ),
]

FEATURES = [
    *LOG_FEATURES,
    *LEARNING_FEATURES,
    *INTEGRATION_FEATURES,
    *MDP_FEATURES,
    *MACHINE_FEATURES,
    *POMDP_FEATURES,
    *AGENT_FEATURES,
    *ABSTRACTION_FEATURES,
    *COMMAND_FEATURES,
]
