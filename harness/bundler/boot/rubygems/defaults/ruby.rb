# frozen_string_literal: true

# RubyGems loads a file of this name as it starts, and so before `bundle exec` has the Gemfile read.
module TwinrunHarness
  # Lets a Gemfile that names one release of Ruby take another of the same line, as few releases can be had.
  module AnyPatch
    def ruby(*)
      asked = super
      line = RUBY_VERSION[/\A\d+\.\d+\./]
      wanted = ENV.fetch("TWINRUN_TOOLCHAIN", "")
      # A Gemfile that disagrees with the project's version file must fail, as it does in CI.
      is_wanted = asked.engine == "ruby" && asked.versions == [wanted]
      is_wanted && wanted.match?(/\A#{Regexp.escape(line)}\d+\z/) ? super("~> #{line}0") : asked
    end
  end
end

name_of = Module.instance_method(:name)
# To require Bundler here would choose its version before the lockfile does.
TracePoint.trace(:end) do |definition|
  next unless name_of.bind(definition.self).call == "Bundler::RubyDsl"

  definition.self.prepend(TwinrunHarness::AnyPatch)
  definition.disable
end
