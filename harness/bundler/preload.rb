# frozen_string_literal: true

# Loaded into every Ruby process of a check. It requires no gem, not even json: that would choose a
# version before Bundler does.
require_relative "report"
require_relative "minitest_hooks"
require_relative "rspec_hooks"
require_relative "uses"

hooks = {
  "Minitest::CompositeReporter" => TwinrunHarness::MinitestReporter,
  "RSpec::Core::Configuration" => TwinrunHarness::RSpecConfiguration,
  "RSpec::Core::Reporter" => TwinrunHarness::RSpecReporter,
  "RSpec::Core::Runner" => TwinrunHarness::RSpecRunner
}
unless TwinrunHarness::Report::ONLY.empty?
  hooks["Minitest::Test"] = TwinrunHarness::MinitestSelection
  hooks["RSpec::Core::FilterManager"] = TwinrunHarness::RSpecSelection
end
# A class may define a `name` of its own.
name_of = Module.instance_method(:name)

TwinrunHarness::Uses.watch if ENV["TWINRUN_REPORTS"]
if ENV["TWINRUN_REPORTS"] && ENV.fetch("TWINRUN_EDITED", "[]") != "[]"
  require_relative "edited"
  TwinrunHarness::Edited.watch
end
if ENV["TWINRUN_CALLS"] && Object.respond_to?(:const_source_location)
  require_relative "calls"
  TwinrunHarness::Calls.watch
end
# A runner that a test starts is that test's business.
if ENV["TWINRUN_REPORTS"] && !ENV["TWINRUN_IN_RUNNER"]
  TracePoint.trace(:end) do |definition|
    hook = hooks.delete(name_of.bind(definition.self).call)
    definition.self.prepend(hook) if hook
  end
  at_exit { TwinrunHarness::MinitestReporter.report_load_failure($!) }
end
