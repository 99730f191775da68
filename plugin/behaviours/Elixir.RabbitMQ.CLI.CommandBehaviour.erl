%% For the compiler only. rabbitmqctl ignores a command that does not name this behaviour, and the real one is
%% locked up in its escript.
-module('Elixir.RabbitMQ.CLI.CommandBehaviour').

-callback usage() -> binary().
-callback banner([binary()], map()) -> binary().
-callback merge_defaults([binary()], map()) -> {[binary()], map()}.
-callback validate([binary()], map()) -> ok | {validation_failure, term()}.
-callback run([binary()], map()) -> term().
-callback output(term(), map()) -> term().
