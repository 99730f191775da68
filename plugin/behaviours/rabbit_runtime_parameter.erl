%% For the compiler only. The broker refuses a component that does not name this behaviour, and the plugin is
%% built without a broker.
-module(rabbit_runtime_parameter).

-callback validate(binary(), binary(), binary(), term(), term()) -> term().
-callback notify(binary(), binary(), binary(), term(), term()) -> ok.
-callback notify_clear(binary(), binary(), binary(), term()) -> ok.
