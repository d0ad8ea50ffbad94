# frozen_string_literal: true

require "reading_time"

RSpec.describe ReadingTime do
  it "rounds up to whole minutes" do
    expect(described_class.minutes("word " * 201)).to eq(2)
  end

  it "labels one minute" do
    expect(described_class.label(1)).to eq("1 minute")
  end
end
